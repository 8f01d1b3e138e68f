"""The examples in the docs run, and their links lead somewhere."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from lookalike.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
EXAMPLES = [
    pytest.param(language, code, id=f"{page.name} {language}")
    for page in PAGES
    for language, code in re.findall(r"```(bash|python)\n(.*?)```", page.read_text("utf-8"), re.S)
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_example(language, code, tmp_path, monkeypatch):
    """The examples run in this process, since a new one would take seconds to import PyTorch."""
    monkeypatch.chdir(tmp_path)
    if language == "python":
        exec(code, {"__name__": "__main__"})
        return
    for step in re.split(r"(?m)^(lookalike .*)$", code.replace("\\\n", "")):
        if step.startswith("lookalike "):
            arguments = shlex.split(step, comments=True)[1:]
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert result.exit_code == 0, result.stderr
        else:
            subprocess.run(["bash", "-ec", step], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
