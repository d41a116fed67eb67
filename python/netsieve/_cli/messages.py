"""Notes and warnings. They go to stderr at once, and later into the report and the JSON."""

import click

from .._data.findings import Finding, TableWarning

# For the library's findings, whose own remedies name its arguments.
_REMEDIES = {
    "leak": "use --ignore for any column that is not known before the target is",
    "wild_inputs": "correct them, or pass --missing for a value that marks a gap",
    "wild_target": "correct them, or pass --missing for a value that marks a gap",
}


def note(text: str) -> None:
    _say("note", text)


def warn(text: str) -> None:
    _say("warning", text)


def warn_of(found: Finding | Warning | str) -> None:
    """What the library has found or warned of."""
    if isinstance(found, TableWarning):
        found = found.finding
    if isinstance(found, Finding) and found.kind in _REMEDIES:
        found = found._replace(remedy=_REMEDIES[found.kind])
    warn(str(found))


def said(kind: str) -> list[str]:
    """This command's messages of one kind, so far."""
    messages: list[str] = click.get_current_context().meta.setdefault(f"netsieve.{kind}", [])
    return messages


def printable(text: str) -> str:
    """One line, in which a file's text cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _say(kind: str, text: str) -> None:
    if text not in said(kind):
        said(kind).append(text)
        if kind == "warning" or not click.get_current_context().params.get("quiet"):
            click.echo(f"{kind}: {printable(text)}", err=True)


def tell(text: str) -> None:
    if not click.get_current_context().params.get("quiet"):
        click.echo(printable(text), err=True)
