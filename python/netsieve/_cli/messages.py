"""Notes and warnings. They go to stderr at once, and later into the report and the JSON."""

from collections.abc import Iterable

import click


def note(text: str) -> None:
    _say("note", text)


def warn(text: str) -> None:
    _say("warning", text)


def said(kind: str) -> list[str]:
    """This command's messages of one kind, so far."""
    messages: list[str] = click.get_current_context().meta.setdefault(f"netsieve.{kind}", [])
    return messages


def printable(text: str) -> str:
    """One line, in which a file's text cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def rows_named(rows: Iterable[int]) -> str:
    """Rows counted from 0, as a spreadsheet numbers them."""
    numbers = [str(row + 1) for row in rows]
    rest = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"row{'s' * (len(numbers) > 1)} {', '.join(numbers[:5])}{rest}"


def _say(kind: str, text: str) -> None:
    if text not in said(kind):
        said(kind).append(text)
        if kind == "warning" or not click.get_current_context().params.get("quiet"):
            click.echo(f"{kind}: {printable(text)}", err=True)


def tell(text: str) -> None:
    if not click.get_current_context().params.get("quiet"):
        click.echo(printable(text), err=True)
