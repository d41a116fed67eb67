"""Which of a model's parts are to be pruned, and the sizes that they may have."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .backend import Backend, Dial, Expressible, Watch
from .choosing import chosen, named_widths
from .counting import Count
from .cutting import unrepaired_variant
from .depth import find_layers
from .dials import at_share, free_dials, in_multiples, uniform_dials, widths_at
from .finding import find_blocks, with_unseen_experts
from .graph import Trace
from .measuring import widths_of
from .memory import Staging, staging_for
from .parts import Block, Layer, Shape
from .proof import prove_blocks, stays_the_same, unproven_layers
from .request import Request

_MOST_REASONS_SHOWN = 5
_MOST_REFINED_WEIGHTS = 2**19
# Kernels work on this many columns at a time, so other widths save operations but no time.
_QUICK_MULTIPLE, _LEAST_WIDTH_IN_MULTIPLES = 16, 64
_STACK_MULTIPLE = 8  # the fused product of all experts needs rows of whole 16-byte words
INEXPRESSIBLE = (
    "the model's configuration has no size of its own for it; uniform=False prunes it, and the "
    "result then needs its own save and netsieve.load_pruned"
)


class Plan(NamedTuple):
    trace: Trace
    dials: list[Dial]
    competing: list[Dial]  # those that, under ``keep``, need not each keep that share
    layers: list[Layer]
    widths: dict[Block, int] | None  # if the user gave them
    refined: list[Block]  # whose first layers are refitted too
    skipped: dict[str, str]
    staging: Staging

    @property
    def blocks(self) -> list[Block]:
        order = {step: at for at, step in enumerate(self.trace.steps)}
        blocks = [block for dial in self.dials for block in dial.blocks]
        return sorted(blocks, key=lambda block: order[block.steps[0]])

    @property
    def watch(self) -> Watch:
        maps = [own for stage in self.staging.stages for own in stage]
        return Watch(maps, self.layers, self.refined, as_they_are=True)

    def least_widths(self, share: float | None) -> dict[Block, int]:
        """How far each block's groups need ranking."""
        least = {} if self.widths is None else self.widths
        for dial in self.dials if self.widths is None else ():
            is_open = share is None or any(dial is other for other in self.competing)
            least |= widths_at(dial, -1) if share is None or is_open else at_share(dial, share)
        return least

    def count_of(self, backend: Backend, measure: str) -> Count:
        """Time is planned by the multiplications, and then measured."""
        if measure != "parameters":
            return Count.of_multiplications(self.trace, self.blocks, self.layers)
        names = (name for block in self.blocks for name, _ in block.axes)
        sizes = {name: math.prod(backend.stored(name).shape) for name in names}
        for layer in self.layers:
            sizes |= layer.tensors
        return Count.of_parameters(
            sizes, backend.n_parameters(backend.full), self.blocks, self.layers
        )


def rows_in(trace: Trace) -> int:
    """In the traced batch: its tokens or, for images, the pixels of the coarsest stage."""
    own = [(s.outputs[0], s.linear) for s in trace.steps if s.linear]
    rows = [(v.size // max(v.shape[of.axis_in(v)], 1), of.window) for v, of in own]
    dense = max((count for count, window in rows if not window), default=1)
    return max(dense, min((n for n, window in rows if window and n > 4 * dense), default=1))


def make_plan(backend: Backend, probe: Any, request: Request) -> Plan:
    trace = backend.trace(probe)
    found = find_blocks(trace)
    layers, unremovable = find_layers(trace, found.maps)
    left = found.skipped | unremovable
    skipped = {name: reason for name, (part, reason) in left.items() if part in request.parts}
    everything = with_unseen_experts(found.blocks, backend.stacks)
    blocks = [block for block in everything if block.part in request.parts]
    layers = layers if "layers" in request.parts and request.sizes is None else []
    if not blocks and not layers:
        raise ValueError(_nothing(skipped, request, everything))
    widths = None if request.sizes is None else named_widths(request.sizes, blocks, skipped)
    if request.names is not None:
        blocks, layers = chosen(request.names, blocks, layers, skipped)
    blocks = [block for block in blocks if widths is None or block in widths]

    _staging(backend, trace, blocks, layers)  # a refusal comes before the trial cuts
    proof = prove_blocks(backend, blocks, probe)
    failed = dict[Block | Layer, str](
        [*proof.failed.items(), *unproven_layers(backend, layers, probe).items()]
    )
    skipped |= {own.name: reason for own, reason in failed.items()}
    blocks, layers = [b for b in blocks if b not in failed], [o for o in layers if o not in failed]
    tied, barred = _loadable(backend, blocks, layers, probe, request)
    skipped |= {own.name: INEXPRESSIBLE for own in [*blocks, *layers] if own in barred}
    blocks, layers = [b for b in blocks if b not in barred], [o for o in layers if o not in barred]
    if not blocks and not layers:
        raise ValueError(_nothing(skipped, request, everything))

    others = [block for block in blocks if not any(block in dial.blocks for dial in tied)]
    rest = uniform_dials(others) if request.uniform is True else free_dials(others, proof.tied)
    dials = [_rounded(dial, request) for dial in (*tied, *rest)]
    competing = [] if request.uniform is True or tied else dials
    widths = widths and {block: widths[block] for block in blocks}
    refined = _refined(blocks, request.refine) if backend.has_gradients else []
    staging = _staging(backend, trace, [b for dial in dials for b in dial.blocks], layers)
    return Plan(trace, dials, competing, layers, widths, refined, skipped, staging)


def _staging(backend: Backend, trace: Trace, blocks: list[Block], layers: list[Layer]) -> Staging:
    order, widths = {step: at for at, step in enumerate(trace.steps)}, widths_of(blocks, layers)
    widths = dict(sorted(widths.items(), key=lambda pair: order[pair[0].steps[0]]))
    return staging_for(backend, trace, rows_in(trace), blocks, widths)


def _loadable(
    backend: Backend, blocks: list[Block], layers: list[Layer], probe: Any, request: Request
) -> Expressible:
    """The dials of the model's own library that a trial bears out, and what must stay for it."""
    allowed = request.uniform and request.sizes is None and backend.expressible(blocks, layers)
    if not allowed:
        return Expressible([], frozenset())
    dials, barred = [], set(allowed.barred)
    for dial in allowed.dials:
        own = _rounded(dial, request)
        variant = unrepaired_variant(backend, Shape(widths_at(own, len(own.rungs) // 2)))
        if stays_the_same(backend, variant, probe):
            dials.append(dial)
        else:
            barred.update(dial.blocks)
    # If nothing would load, or the user has named the blocks, the result says how to save it.
    is_waived = barred.issuperset([*blocks, *layers]) or request.names is not None
    return Expressible(dials, frozenset(() if is_waived else barred))


def _rounded(dial: Dial, request: Request) -> Dial:
    if any(block.stack != block.name for block in dial.blocks):
        dial = in_multiples(dial, _STACK_MULTIPLE)
    if request.multiple_of is not None:
        return in_multiples(dial, request.multiple_of)
    if request.speedup is not None and request.measure == "time":
        quick = in_multiples(dial, _QUICK_MULTIPLE, least_width=_LEAST_WIDTH_IN_MULTIPLES)
        return quick if len(quick.rungs) > 1 else dial
    return dial


def _refined(blocks: Sequence[Block], refine: bool | str) -> list[Block]:
    """Feed-forward blocks that run once, and are in no chain, where one's first layer is
    another's last."""
    uses = Counter(name for block in blocks for name in block.tensors)

    def is_alone(block: Block) -> bool:
        [reader, *others] = block.readers
        is_plain = block.part == "units" and not others and len(reader.steps) == 1
        return is_plain and block.stack == block.name and all(uses[n] == 1 for n in block.tensors)

    def weights(block: Block) -> int:
        return sum(math.prod(step.linear.weight.shape) for step in block.steps if step.linear)

    alone = [block for block in blocks if refine and is_alone(block)]
    return [block for block in alone if refine is True or weights(block) <= _MOST_REFINED_WEIGHTS]


def _nothing(skipped: Mapping[str, str], request: Request, found: Sequence[Block]) -> str:
    reasons = [f"{name}: {reason}" for name, reason in skipped.items()]
    if len(reasons) > _MOST_REASONS_SHOWN:
        reasons[_MOST_REASONS_SHOWN:] = [f"And {len(reasons) - _MOST_REASONS_SHOWN} more"]
    if others := sorted({block.part for block in found}.difference(request.parts)):
        reasons.append(f"It has {' and '.join(others)}: give speedup, or parts={others}")
    words = ["feed-forward block" if part == "units" else part[:-1] for part in request.parts]
    return ". ".join([f"found no {' or '.join(words)} that can be pruned", *reasons])
