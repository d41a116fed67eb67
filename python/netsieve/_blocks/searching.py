"""The search for the shape that loses least: a few plans are tried on examples held out for it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from .._base.types import Floats, Runtime
from .backend import Dial
from .counting import Count
from .dials import at_share
from .gauges import Gauge
from .ladder import Ladder
from .parts import Block, Layer, Shape
from .sharing import Sharing

_Costs: TypeAlias = Mapping[Block, Floats]
_CLOSE = 0.03  # a speed-up may exceed the one asked for by this share
_FAR = 0.92
_MOST_GUESSES = 6
_PATIENCE = 2  # depths that are tried after the best one
_PRECISION = 0.02  # of the smallest size that a score allows


class Choice(NamedTuple):
    shape: Shape
    folded: bool = True  # whether the map before a removed layer takes over its work


class _Plan(NamedTuple):
    costs: _Costs | None
    removed: frozenset[Layer]
    sharing: Sharing
    share: float  # of the count
    folded: bool
    distortion: float

    @property
    def choice(self) -> Choice:
        return Choice(self.sharing.within(self.share), self.folded)


def removable(layers: Sequence[Layer]) -> list[Layer]:
    """As many of the first of these as can all go."""
    taken, found = Counter[str](), list[Layer]()
    for layer in layers:
        is_apart = all(layer.span.steps.isdisjoint(other.span.steps) for other in found)
        if is_apart and taken[layer.span.family] < layer.span.spare:
            taken[layer.span.family] += 1
            found.append(layer)
    return found


class Search:
    """Each model that it tries is a step of ``runtime``."""

    def __init__(
        self,
        ladder: Ladder,
        dials: Sequence[Dial],
        layers: Sequence[Layer],
        has_gradients: bool,
        runtime: Runtime,
    ) -> None:
        self._ladder, self._dials, self._layers = ladder, dials, layers
        self._has_gradients, self._runtime = has_gradients, runtime
        self._costs = {block: ranking.costs for block, ranking in ladder.rankings.items()}
        self._distortions: dict[object, float] = {}

    def by_share(self, share: float, competing: Sequence[Dial]) -> Shape:
        """This share of each part stays. The ``competing`` dials do so only in their sum."""
        widths: dict[Block, int] = {}
        for dial in self._dials:
            widths |= at_share(dial, share)
        for part in {dial.blocks[0].part for dial in competing}:
            own = [dial for dial in competing if dial.blocks[0].part == part]
            blocks = [block for dial in own for block in dial.blocks]
            costs = self._costs if self._has_gradients else self._scaled(own, Shape(widths))
            total = sum(block.width for block in blocks)
            sharing = Sharing(own, costs, Count.of_groups(blocks))
            widths |= sharing.within(round(share * total) / total).widths
        count = round((1 - share) * len(self._layers))
        return Shape(widths, frozenset(self._order(None)[:count] if count else ()))

    def by_speed(self, speedup: float, count: Count, gauge: Gauge) -> Choice:
        def share_for(sharing: Sharing, start: float) -> float | None:
            if gauge.measure != "time":
                return 1 / speedup if sharing.least <= 1 / speedup else None
            return _share_for(speedup, sharing, gauge, start, 3 * _CLOSE)

        for plan in self._plans(count, share_for, 1 / speedup):
            if share := _share_for(speedup, plan.sharing, gauge, plan.share, _CLOSE):
                return plan._replace(share=share).choice
        return Choice(Sharing(self._dials, None, count, frozenset(self._order(count))).within(0))

    def by_score(self, holds: Callable[[Choice], bool], count: Count) -> Choice:
        """The smallest that holds. The best plan for one size may not be that for the next, so
        planning and bisection take two turns each."""
        best, known = Choice(Shape({})), dict[object, bool]()
        least = Sharing(self._dials, None, count, frozenset(self._order(count))).least

        def is_held(choice: Choice) -> bool:
            self._advance()
            if (key := (choice.shape.key, choice.folded)) not in known:
                known[key] = not (choice.shape.cut or choice.shape.removed) or holds(choice)
            return known[key]

        for way in (0.5, 0.9):
            aim = least + way * (count.share(best.shape) - least)
            plans = self._plans(count, lambda own, aim: aim if own.least <= aim else None, aim)
            # Without a layer even the widest model may fail, so the full depth always has a turn.
            deep = Sharing(self._dials, plans[0].costs, count)
            for plan in (plans[0], plans[0]._replace(sharing=deep))[: 1 + bool(plans[0].removed)]:
                fails, enough = plan.sharing.least, count.share(best.shape)
                share = fails if is_held(plan._replace(share=fails).choice) else enough
                while share > fails and enough - fails > _PRECISION * (enough - least) + 1e-6:
                    trial = plan._replace(share=(fails + enough) / 2).choice
                    if is_held(trial):
                        share, enough = (fails + enough) / 2, count.share(trial.shape)
                    else:
                        fails = (fails + enough) / 2
                if count.share((found := plan._replace(share=share).choice).shape) < count.share(
                    best.shape
                ):
                    best = found if is_held(found) else best
        return best

    def _plans(
        self, count: Count, share_for: Callable[[Sharing, float], float | None], start: float
    ) -> list[_Plan]:
        """From the best. Ways of sharing are compared at the greatest depth that will do, and the
        best of them then at lesser depths."""
        plans: list[_Plan] = []
        order, misses = self._order(count), 0
        for depth in _depths(len(order)):
            removed, best = frozenset(order[:depth]), min(plans, key=_loss, default=None)
            costs = best.costs if best else self._costs
            sharing = Sharing(self._dials, costs, count, removed)
            if (share := share_for(sharing, start)) is None:
                continue
            ways = [costs] if best else self._ways(count, removed, share)
            found = [self._tried(way, removed, count, share) for way in ways]
            plans += found
            misses = misses + 1 if best and min(map(_loss, found)) >= best.distortion else 0
            if misses == _PATIENCE or not found[0].choice.shape.cut:
                break
        # Whole layers can go far past what was asked, and then only if nothing else will do.
        return sorted(plans, key=lambda p: (count.share(p.choice.shape) < _FAR * p.share, _loss(p)))

    def _ways(self, count: Count, removed: frozenset[Layer], share: float) -> list[_Costs | None]:
        """One share for all; the costs that real cuts bear out; those by the gradients; and, since
        the one kind is noisy and the other biased, their geometric mean."""
        if len(self._dials) < 2:
            return [self._costs]
        even = Sharing(self._dials, None, count, removed).within(share)
        scaled = self._scaled(self._dials, even)
        between = {block: np.sqrt(own * scaled[block]) for block, own in self._costs.items()}
        return [None, scaled, *[between, self._costs] * self._has_gradients]

    def _tried(
        self, costs: _Costs | None, removed: frozenset[Layer], count: Count, share: float
    ) -> _Plan:
        sharing = Sharing(self._dials, costs, count, removed)
        shape = sharing.within(share)
        folded = not removed or self._distortion(shape) <= self._distortion(shape, folded=False)
        return _Plan(costs, removed, sharing, share, folded, self._distortion(shape, folded=folded))

    def _scaled(self, dials: Sequence[Dial], at: Shape) -> _Costs:
        """Each dial's costs in the model's own outputs, by what cutting it alone does to them."""
        costs = dict(self._costs)
        for dial in dials if len(dials) > 1 else ():
            first = zip(dial.blocks, dial.rungs[min(1, len(dial.rungs) - 1)], strict=True)
            widths = {block: min(at.widths.get(block, block.width), int(n)) for block, n in first}
            expected = sum(costs[b][: b.width - width].sum() for b, width in widths.items())
            factor = min(self._distortion(Shape(widths), brief=True), 1e30) / (expected or 1.0)
            costs |= {block: costs[block] * factor for block in dial.blocks}
        return costs

    def _order(self, count: Count | None) -> list[Layer]:
        """The layers that can go, from the one that costs least for what it saves."""

        def cost(layer: Layer) -> float:
            shape = Shape({}, frozenset([layer]))
            saving = 1 - count.share(shape) if count else 1.0
            return self._distortion(shape, brief=True) / saving if saving > 0 else math.inf

        return removable(sorted(self._layers, key=cost))

    def _distortion(self, shape: Shape, *, folded: bool = True, brief: bool = False) -> float:
        if (key := (shape.key, folded, brief)) not in self._distortions:
            variant = self._ladder.variant(shape, folded=folded)
            self._distortions[key] = self._ladder.reference.distortion(variant, brief=brief)
            self._advance()
        return self._distortions[key]

    def _advance(self) -> None:
        if self._runtime.advance:
            self._runtime.advance(1)


def _loss(plan: _Plan) -> float:
    return plan.distortion


def _depths(most: int) -> Iterator[int]:
    """Numbers of layers to remove, in steps that grow."""
    depth = 0
    while depth < most:
        yield depth
        depth += 1 + depth // 3
    yield most


def _share_for(
    speedup: float, sharing: Sharing, gauge: Gauge, start: float, close: float
) -> float | None:
    """The largest share of the count that gives the speed-up, or None. The measure is nearly
    linear in the count, so each guess lies on the line through the nearest two that were tried."""
    wanted, least = 1 / speedup / (1 + close / 2), sharing.least
    found, share = {1.0: 1.0}, min(max(start, least), 1.0)
    for _ in range(_MOST_GUESSES):
        shape = sharing.within(share)
        found[share] = 1 / gauge.of_shape(shape)
        is_enough = found[share] * speedup <= 1 + 1e-9
        if is_enough and (found[share] * speedup * (1 + close) >= 1 or not shape.cut):
            return share
        if share <= least and not is_enough:
            return None
        (a, at_a), (b, at_b) = (sorted(found.items(), key=lambda p: abs(p[1] - wanted)) * 2)[:2]
        slope = (at_a - at_b) / (a - b) if a != b else 1.0
        share = float(np.clip(a + (wanted - at_a) / max(slope, 0.2), least, 1.0))
    noise = close / 2 if gauge.measure == "time" else 1e-9
    enough = [own for own, cost in found.items() if cost * speedup <= 1 + noise]
    if enough:
        return max(enough)
    return least if gauge.of_shape(sharing.within(least)) >= speedup else None
