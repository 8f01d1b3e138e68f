site_name: lookalike
strict: true
theme:
  name: readthedocs
  highlightjs: false # it would come from another host
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
nav:
  - index.md
  - Guides:
      - recipes.md
      - usage.md
      - schema.md
      - rules.md
      - files.md
      - cells.md
      - on-demand.md
      - related.md
      - databases.md
      - sequences.md
      - scale.md
      - sdv.md
      - synthpop.md
  - Privacy and quality:
      - safety.md
      - guarantee.md
      - evaluation.md
      - analysis.md
      - metrics.md
  - Methods:
      - methods.md
      - method.md
      - distvae.md
      - tabddpm.md
      - tablegan.md
      - baselines.md
      - masking.md
  - Figures:
      - benchmarks.md
      - reproduction.md
  - Reference:
      - commands.md
      - api.md
      - model-file.md
