"""What is doubtful about a table, as data that the library warns with and the command rewords."""

from typing import NamedTuple

from .._base.warning import NetsieveWarning, warn_user


class Finding(NamedTuple):
    kind: str
    columns: tuple[str, ...]
    text: str  # what was seen, in words that suit the library and the command alike
    remedy: str = ""  # in the library's terms
    value: float | str | None = None  # a gap's code, or the reason why columns are left out

    def __str__(self) -> str:
        return f"{self.text}; {self.remedy}" if self.remedy else self.text


class TableWarning(NetsieveWarning):
    @property
    def finding(self) -> Finding:
        found: Finding = self.args[0]
        return found


def warn_of(finding: Finding) -> None:
    warn_user(TableWarning(finding))
