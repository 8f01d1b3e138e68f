"""The arguments and options that several subcommands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lookalike.errors import LookalikeError

# Text and not paths, since either may be a URL
Data = Annotated[str, Argument(metavar="DATA", help="A file that holds a table, or - for stdin.")]
AnyData = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A file that holds a table, - for stdin, or a folder or a database of several.",
    ),
]
Out = Annotated[
    Path,
    Option("-o", "--output", metavar="OUT", help="The file to write, a folder, or - for stdout."),
]
AnyOut = Annotated[
    str,
    Option("-o", "--output", metavar="OUT", help="A file, a folder, a database, or - for stdout."),
]
Replace = Annotated[
    bool, Option("--replace", help="Replace files, or the rows of tables, but never a source.")
]
Scale = Annotated[
    float | None, Option(metavar="X", help="The size beside the input's. [default: 1]")
]
Tables = Annotated[
    list[str] | None, Option("--table", metavar="NAME", help="A table to take. [default: all]")
]
Exclude = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="A table to leave out, or a pattern such as 'audit_*'."),
]
SequenceKey = Annotated[
    str | None, Option(metavar="COL", help="The column in which a sequence's rows agree.")
]
SequenceIndex = Annotated[
    str | None, Option(metavar="COL", help="The time or number that orders a sequence's rows.")
]
Rows = Annotated[
    int | None,
    Option("-n", "--rows", min=0, help="How many rows of a single table. [default: the input's]"),
]
MethodName = Annotated[
    str | None,
    Option(
        "--method",
        metavar="NAME",
        help="autoregressive (the default), distvae, tabddpm, tablegan, ctgan, tvae, ctabgan, "
        "copula, smote or condensation. With --epsilon, aim (the default) or mst.",
    ),
]
Epsilon = Annotated[float | None, Option(metavar="E", help="Fit with differential privacy. Try 1.")]
Delta = Annotated[
    float | None, Option(metavar="D", help="The chance that it fails. [default: 1e-9]")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the method.")
]
SchemaFiles = Annotated[
    list[Path] | None,
    Option("--schema", metavar="FILE", help="YAML that overrides what is inferred, or SDV's JSON."),
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of text that is not UTF-8: cp1250. [default: a guess]")
]
Locale = Annotated[str | None, Option(metavar="NAME", help="Of made-up people: de_DE, ja_JP.")]
Target = Annotated[
    list[str] | None, Option("--target", metavar="COL", help="A column that will be predicted.")
]
Analyses = Annotated[
    list[str] | None,
    Option(
        "--analysis", metavar="FORMULA", help='A model to fit to both tables: "logit: y ~ a + b".'
    ),
]
Seed = Annotated[int | None, Option(min=0, help="The same seed gives the same result.")]
TimeLimit = Annotated[
    str | None, Option(metavar="TIME", help="The most to spend fitting: 30s, 5m.")
]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Ray = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="A Ray cluster, or local, to read, sample or compare on."),
]
Real = Annotated[str, Argument(metavar="REAL", help="The data that the generator learned from.")]
Synthetic = Annotated[str, Argument(metavar="SYNTHETIC", help="Its output, from any tool.")]
Reports = Annotated[
    list[Path] | None,
    Option(
        "-o", "--output", metavar="FILE", help="A report: .html, .json, or - for JSON on stdout."
    ),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `fit` wrote.")]


def pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    """The KEY=VALUE texts of a repeated option."""
    if malformed := [text for text in texts or [] if "=" not in text]:
        raise LookalikeError(f"{option} takes KEY=VALUE, not {malformed[0]!r}.")
    return dict(text.split("=", 1) for text in texts or [])
