"""Learning a column's categories from its cells."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats, Indices
from .cells import Category, as_category, folded, is_gap_word, listed, tidy
from .columns import CategoricalColumn
from .evidence import target_differs
from .findings import Finding, warn_of
from .kinds import MOST_CATEGORIES, MOST_CODES, is_free_text

# Where the target bears them out, so many categories are kept, as far as 1 GB holds their features.
_MOST_USEFUL, _MOST_CELLS = 1000, 2**27


def count_cells(values: NDArray[Any]) -> Counter[Category]:
    counts: Counter[Category] = Counter()
    for item, count in Counter(values.tolist()).items():
        counts[item if type(item) is str else as_category(item)] += count
    return counts


def fit_categorical(
    name: str,
    values: NDArray[Any],
    counts: Counter[Category],
    targets: Floats | None,
    predicts: Callable[[Indices], bool],
    *,
    is_wanted: bool,
) -> CategoricalColumn | None:
    """The commonest values that occur twice or more; any other counts as their average. None for
    free text. ``predicts`` tells whether each row's code, or -1 for none, predicts its target."""
    if len(counts) == len(values):
        return None
    category_of = _categories_of_cells(name, values, counts, targets)
    sizes: Counter[Category] = Counter()
    for cell, category in category_of.items():
        sizes[category] += counts[cell]
    repeated = [item for item, size in sizes.items() if size > 1]
    ranked = sorted(repeated, key=lambda item: (-sizes[item], _order(item)))

    def help_(items: list[Category]) -> bool:
        codes = {item: code for code, item in enumerate(items)}
        of_cell = {cell: codes.get(item, -1) for cell, item in category_of.items()}
        return predicts(np.array([of_cell[as_category(cell)] for cell in values.tolist()]))

    most = MOST_CATEGORIES
    if len(ranked) > most and help_(ranked[most:]):
        most = max(most, min(_MOST_USEFUL, _MOST_CELLS // len(values)))
    elif not ranked or (not is_wanted and is_free_text(sizes) and not help_(ranked[:most])):
        return None
    if rare := ranked[most:]:
        text = (
            f"column {name!r} keeps its {most} commonest categories; {listed(rare, 3)} count as "
            "their average"
        )
        warn_of(Finding("rare", (name,), text))
    kept = sorted(ranked[:most], key=_order)
    total, codes = sum(sizes[item] for item in kept), {item: at for at, item in enumerate(kept)}
    shares = tuple(sizes[item] / total for item in kept)
    column = CategoricalColumn(name, tuple(kept), shares, exact=False)
    others = sorted(cell for cell in counts if isinstance(cell, str) and cell not in codes)
    found = zip(others, column.codes(others).tolist(), strict=True)
    aliases = ((cell, codes.get(category_of[cell], code)) for cell, code in found)
    return replace(column, aliases=tuple(alias for alias in aliases if alias[1] >= 0))


def refuse_numbers_as_text(what: str, distinct: Collection[Category]) -> None:
    if sum(map(_reads_as_number, distinct)) > max(MOST_CODES, 0.8 * len(distinct)):
        odd = [item for item in distinct if item is not None and not _reads_as_number(item)]
        raise ValueError(
            f"{what} holds numbers as text{f', and {odd[0]!r}' if odd else ''}; "
            "convert it to numbers, or to the category type if they are codes"
        )


def _categories_of_cells(
    name: str, values: NDArray[Any], counts: Counter[Category], targets: Floats | None
) -> dict[Category, Category]:
    """Spacing and accents never matter. Letter case and the words for a gap do not either, unless
    the target tells two spellings apart, as it would the genotypes AA and Aa."""
    tidied = {cell: tidy(cell) if isinstance(cell, str) else cell for cell in counts}
    sizes: Counter[Category] = Counter()
    for cell, spelling in tidied.items():
        sizes[spelling] += counts[cell]
    families = defaultdict(list)
    for spelling in sizes:
        is_none = "None" in sizes and isinstance(spelling, str) and folded(spelling) == "none"
        families[None if is_none else _key(spelling)].append(spelling)

    category_of = {spelling: spelling for spelling in sizes}
    merged, apart, rows = [], [], None
    for key, family in families.items():
        if len(family) == 1:
            continue
        # A true gap names its family, so that every export knows it for one.
        main, *others = sorted(family, key=lambda item: (item is not None, -sizes[item], str(item)))
        for other in others:
            category_of[other] = main
            if sizes[other] < 2:
                continue
            if rows is None:
                numbers = {spelling: at for at, spelling in enumerate(sizes)}
                rows = np.array([numbers[tidied[cell]] for cell in values.tolist()])
            both = (rows == numbers[main]) | (rows == numbers[other])
            if targets is not None and target_differs(targets[both], rows[both] == numbers[other]):
                category_of[other] = other
                apart += [main, other]
            elif key is not None:
                merged += [main, other]
    for spellings, verdict in (
        (merged, "which count as one where they differ only in letter case"),
        (apart, "which look alike but stay apart, because the target differs between them"),
    ):
        if spellings:
            # In an order that is the same in every fold, so that it is said once.
            shown = sorted(set(spellings), key=lambda item: (str(item).casefold(), str(item)))
            text = f"column {name!r} holds {listed(shown, 6)}, {verdict}"
            warn_of(Finding("spellings", (name,), text, "rename them if that is wrong"))
    return {cell: category_of[spelling] for cell, spelling in tidied.items()}


def _key(item: Category) -> Category:
    return item if not isinstance(item, str) else None if is_gap_word(item) else folded(item)


def _order(item: Category) -> tuple[str, str]:
    """An order that does not change with the spelling."""
    return repr(_key(item)), repr(item)


def _reads_as_number(item: Category) -> bool:
    try:
        float(str(item).replace(",", "."))
    except ValueError:
        return False
    return True
