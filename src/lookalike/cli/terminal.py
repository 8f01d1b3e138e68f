"""Progress, notices and errors, on stderr."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

import typer
from rich.console import Console, RenderableType
from rich.text import Text

from lookalike.errors import LookalikeError, Notice, printable

if TYPE_CHECKING:
    from lookalike.io import Output, Table

MISTAKE, INTERRUPTED = 2, 130


def say(*parts: RenderableType | None, to_stdout: bool = False) -> None:
    """Print each part, with an empty line between them. Text is never read as markup."""
    console = Console(stderr=not to_stdout, markup=False, highlight=False, emoji=False)
    for index, part in enumerate(filter(None, parts)):
        if index:
            console.print()
        console.print(part, soft_wrap=isinstance(part, str | Text))


def emit(document: str) -> None:
    """Write YAML or JSON to stdout as UTF-8, whatever the encoding of the terminal."""
    typer.echo(document.encode(), nl=False)


@contextmanager
def job() -> Iterator[Callable[[str], Callable[[float], None]]]:
    """Show a progress bar, and turn a mistake or Ctrl-C into one line and an exit status.

    Yields a function that begins a named stage and returns the way to report its progress.
    """
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    quiet = not console.is_terminal
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=quiet)

    def stage(name: str) -> Callable[[float], None]:
        for task in bar.task_ids:
            bar.remove_task(task)
        bar.add_task(name, total=None)
        return lambda done: bar.update(bar.task_ids[0], description=name, total=1, completed=done)

    try:
        with bar, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("default", Notice)
            yield stage
        for warning in caught:
            say(printable(str(warning.message)))
    except LookalikeError as error:
        _stop(f"Error: {error}", MISTAKE)
    except MemoryError:
        _stop("Error: out of memory. Use fewer rows or columns.", MISTAKE)
    except KeyboardInterrupt:
        _stop("Interrupted. No file was left half-written.", INTERRUPTED)


def write(output: "Output", chunks: Iterable[Mapping[str, Iterable["Table"]]]) -> str:
    """Write the chunks of some tables, and say how much went where."""
    rows = Counter[str]()

    def counted(name: str, batches: Iterable["Table"]) -> Iterator["Table"]:
        for batch in batches:
            rows[name] += batch.frame.height
            yield batch

    output.write_chunks({n: counted(n, own) for n, own in chunk.items()} for chunk in chunks)
    return wrote(rows.total(), output, len(rows))


def wrote(rows: int, place: object, tables: int = 1) -> str:
    """The last line of a job."""
    among = f" in {tables} tables" * (tables > 1)
    place = "stdout" if str(place) == "-" else place
    return f"Wrote {rows:,} {'row' if rows == 1 else 'rows'}{among} to {place}."


def _stop(message: str, status: int) -> NoReturn:
    say(printable(message))
    raise typer.Exit(status)
