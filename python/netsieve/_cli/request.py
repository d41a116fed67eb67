"""The options that every fitting command has."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Request:
    file: str
    target: tuple[str, ...]
    task: str
    labels: str | None
    ignore: tuple[str, ...]
    categorical: tuple[str, ...]
    keep: tuple[str, ...]
    test_size: float
    time_ordered: bool
    time_column: str | None
    date_format: str | None
    split_by: str | None
    max_rows: int | None
    seed: int
    threads: int | None
