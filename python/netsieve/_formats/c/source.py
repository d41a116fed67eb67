"""A C header and its source as they grow."""

import re
from collections.abc import Iterable
from string import Template

import numpy as np
from numpy.typing import ArrayLike

from .text import comment, indented, initialiser, number, numbers, string

_HEADER = """\
$about
#ifndef ${NAME}_NETSIEVE_H
#define ${NAME}_NETSIEVE_H

$includes

$macros

#ifdef __cplusplus
extern "C" {
#endif

$declarations

#ifdef __cplusplus
}
#endif

#endif
"""

_FLASH = """\
/* An AVR copies constants into RAM unless they are marked, which takes GNU C. */
#if defined(__AVR__) && defined(__FLASH) && !defined(__cplusplus) && !defined(__STRICT_ANSI__)
#define ${NAME}_FLASH __flash
#else
#define ${NAME}_FLASH
#endif"""


class Source:
    """Every symbol starts with ``name``, and every macro with ``NAME``."""

    def __init__(self, name: str, real: str) -> None:
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            raise ValueError(f"name must be a C identifier that starts with a letter, got {name!r}")
        self.name, self.NAME, self.real = name, name.upper(), real
        self.about: list[str] = []
        self.includes = ["float.h", "stddef.h", "stdint.h"]
        self.has_gap_codes = False
        self._macros: list[str] = []
        self._declarations: list[str] = []
        self._definitions = [self._filled(_FLASH)]

    def number(self, value: float) -> str:
        return number(value, self.real)

    def macro(self, suffix: str, value: object, about: str = "") -> None:
        self._macros.append(f"#define {self.NAME}_{suffix} {value}{about and f' /* {about} */'}")

    def declare(self, about: str, template: str, **values: object) -> None:
        """Add a type to the header."""
        self._declarations.append(f"{comment(about)}\n{self._filled(template, **values)}")

    def helper(self, template: str, **values: object) -> None:
        """Define this once, however often it is asked for. It must hold no text of the user's."""
        if (text := self._filled(template, **values).strip()) not in self._definitions:
            self._definitions.append(text)

    def table(self, suffix: str, ctype: str, values: ArrayLike) -> str:
        """Define a constant vector or matrix, and return its name."""
        array = np.asarray(values)
        if array.ndim == 2:
            rows = [numbers(row, ctype) for row in array]
            return self.records(suffix, ctype, rows, f"[{array.shape[1]}]")
        return self._constant(suffix, ctype, f"[{len(array)}]", [numbers(array, ctype)])

    def records(self, suffix: str, ctype: str, rows: list[str], inner: str = "") -> str:
        """Likewise an array of structs or arrays, from the text of each one's members."""
        return self._constant(suffix, ctype, f"[{len(rows)}]{inner}", [f"{{{x}}}," for x in rows])

    def text(self, suffix: str, text: str) -> str:
        """Likewise a string. A bare literal would take RAM on an AVR."""
        name = f"{self.name}_{suffix}"
        self._definitions.append(f"static const {self.NAME}_FLASH char {name}[] = {string(text)};")
        return name

    def names(self, suffix: str, texts: Iterable[str]) -> None:
        """Export an array of strings that ends in NULL."""
        head, items = f"const char *const {self.name}_{suffix}[]", [*map(string, texts), "NULL"]
        self._declarations.append(f"extern {head}; /* ends in NULL */")
        self._definitions.append(
            "\n".join([f"{head} = {{", *indented(f"{x}," for x in items), "};"])
        )

    def function(self, signature: str, body: list[str], *about: str) -> None:
        """Define a function, which is declared in the header unless it is static."""
        signature = self._filled(signature)
        if not signature.startswith("static"):
            self._declarations.append(f"{comment(*about)}\n{signature};")
        self._definitions.append("\n".join([signature, "{", *indented(body), "}"]))

    def header(self, *more: str) -> str:
        return self._filled(
            _HEADER,
            about=comment(*self.about, *more),
            includes="\n".join(f"#include <{header}>" for header in sorted(self.includes)),
            macros="\n".join(self._macros),
            declarations="\n\n".join(self._declarations),
        )

    def source(self, header: str) -> str:
        """The definitions, for the header of this file name."""
        return "\n\n".join([f'#include "{header}"', *self._definitions]) + "\n"

    def single_file(self) -> str:
        only, once = f"{self.NAME}_DECLARATIONS_ONLY", f"{self.NAME}_NETSIEVE_C"
        header = self.header(
            f"Compile or include this file once. Elsewhere, define {only} and include it."
        )
        guard = f"#if !defined({only}) && !defined({once})\n#define {once}"
        return "\n\n".join([header.rstrip(), guard, *self._definitions, "#endif\n"])

    def _constant(self, suffix: str, ctype: str, shape: str, rows: list[str]) -> str:
        head = f"static const {self.NAME}_FLASH {ctype} {self.name}_{suffix}{shape}"
        self._definitions.append(f"{head} = {initialiser(rows)};")
        return f"{self.name}_{suffix}"

    def _filled(self, template: str, **values: object) -> str:
        suffix = "f" * (self.real == "float")
        known = {"name": self.name, "NAME": self.NAME, "real": self.real, "f": suffix}
        return Template(template).substitute(known | values)
