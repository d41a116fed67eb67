"""The page that receives the tables and plots, and the data that may be missing."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure


class NoData(Exception):
    """An experiment's data is not at hand."""


def load(loader: Callable[[Path], Any], folder: Path | None) -> Any:
    if folder is None:
        raise NoData("no --data folder was given")
    try:
        return loader(folder)
    except FileNotFoundError as error:
        raise NoData(str(error)) from None


@dataclass(frozen=True)
class Page:
    folder: Path

    def table(self, name: str, rows: list[dict[str, str]], note: str = "") -> None:
        """Print the table, and put it between its markers in papers.md, or else at the end."""
        lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
        table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        table += f"\n{note}\n" if note else ""
        print(f"\n{name}\n\n{table}", flush=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        file, start, end = self.folder / "papers.md", f"<!-- {name} -->", f"<!-- /{name} -->"
        text = file.read_text("utf-8") if file.exists() else ""
        section = f"{start}\n\n{table}\n{end}"
        text, found = re.subn(f"{start}.*?{end}", lambda _: section, text, flags=re.DOTALL)
        file.write_text(text if found else f"{text}\n{section}\n", "utf-8")

    def plot(self, name: str, figure: Figure) -> None:
        (self.folder / "images").mkdir(parents=True, exist_ok=True)
        figure.savefig(self.folder / "images" / f"papers-{name}.png", dpi=100)
