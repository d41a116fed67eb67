"""A measured model at any size."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._base.types import Floats, Runtime
from .backend import Backend
from .comparing import outputs_of, relative_error
from .cutting import Cut, cut_tensors, cut_variant, last_weights
from .graph import Block
from .measuring import Measurement
from .repairing import Ranking, Reader, rank, repair


class Ladder:
    """Ranks each block's units once, down to its entry of ``least``. Removals are the steps of
    ``runtime``."""

    def __init__(
        self,
        backend: Backend,
        measurements: Sequence[Measurement],
        least: Mapping[Block, int],
        runtime: Runtime,
    ) -> None:
        self._backend, self._runtime = backend, Runtime(runtime.threads)
        self._measurements = {each.block: each for each in measurements}
        self._refined: dict[tuple[Block, int], Cut] = {}  # a search meets some widths again
        self._rankings: dict[Block, Ranking] = {}
        for each in measurements:
            reader = self._reader(each)
            prices = each.prices(reader.gram.diagonal().clip(0))
            self._rankings[each.block] = rank([reader], prices, least[each.block], runtime)

    def _reader(self, each: Measurement) -> Reader:
        return Reader(
            each.block.name,
            each.moments.products(each.centred),
            last_weights(self._backend, each.block),
            each.effective_rows,
            np.arange(each.block.width),
            each.gradient_products(),
            each.moments.means() if each.centred else None,
        )

    def cuts(self, widths: Mapping[Block, int]) -> list[Cut]:
        """A block that keeps its width is not touched."""
        return [self._cut(block, width) for block, width in widths.items() if width < block.width]

    def _cut(self, block: Block, width: int) -> Cut:
        if (block, width) in self._refined:
            return self._refined[block, width]
        kept = self._rankings[block].kept(block.width, width)
        backend, measurement = self._backend, self._measurements[block]
        _, change, shift, _ = repair(self._reader(measurement), kept, self._runtime)
        cut, sample = Cut(block, kept, change, shift), measurement.sample
        if sample is None or sample.known is None:
            return cut
        start, (inputs, units) = cut_tensors(backend, [cut]), sample.known
        refined = backend.refined(block, start, sample.rows(), (inputs, units[:, kept]))
        return self._refined.setdefault((block, width), cut._replace(refined=refined))

    def costs(self, trials: Sequence[Any], share: float) -> dict[Block, Floats]:
        """What each removal adds to the error of the model's outputs. Gradients have put the
        rankings' costs in those terms. A model without them comes with ``trials``: batches on
        which each block alone is cut to ``share`` to find its factor."""
        costs = {block: ranking.costs for block, ranking in self._rankings.items()}
        if not trials or len(costs) == 1:
            return costs
        backend = self._backend
        expected = list(outputs_of(backend, backend.full, trials))
        for block, own in costs.items():
            width = min(max(1, round(share * block.width)), block.width - 1)
            variant = cut_variant(backend, self.cuts({block: width}))
            error = relative_error(outputs_of(backend, variant, trials), expected)
            costs[block] = own * (error / (own[: block.width - width].sum() or 1.0))
        return costs
