"""The test of one input, given the others (after Lundborg, Kim, Shah and Samworth).

No network is trained again. As in partial retraining, the input is replaced by what the others
say of it, and least squares then repairs the prediction.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base.types import Floats, Indices
from .._validation.times import memory_factor
from .basis import Basis, CommonBasis, Depth, orthonormal
from .crossfit import CrossFit
from .evidence import Evidence, Residuals, combined
from .terms import Terms, compressed, curves_of, unit_rows

# Of an input that the others rebuild more closely than this, the rest is mostly the error of the
# rebuilding. That is a function of the others, and would be taken for the input's own effect.
LEAST_UNEXPLAINED = 1e-3
UNTESTABLE = Evidence(high=np.inf)
_DRAWS = 3
_NEIGHBOURS = 32
_WAVES = 7
# How the level is shared between the three directions.
_LINES, _BENDS, _EFFECT = 0.35, 0.25, 0.4


class Outcome(NamedTuple):
    evidence: Evidence  # in units of performance
    unexplained: float  # the share of the input's variance that the others leave


@dataclass(frozen=True)
class ConditionalTest:
    fit: CrossFit
    terms: Terms
    common: CommonBasis
    level: float

    @classmethod
    def of(cls, fit: CrossFit, level: float) -> "ConditionalTest":
        starts = np.unique(fit.clusters, return_index=True)[1]
        terms = Terms.of(fit.features.T.copy(), fit.weights, starts)
        errors = (fit.targets - fit.predictions) * terms.roots
        return cls(fit, terms, CommonBasis.of(terms, errors), level)

    def run(self, own: Indices, seed: int) -> Outcome:
        """Test the features ``own`` together."""
        fit, roots, values = self.fit, self.terms.roots, self.terms.features[own]
        centred = values - values[:, :1]  # so that a constant gives exact zeros
        centred = (centred - np.average(centred, 1, fit.weights)[:, None]) * roots
        lines = orthonormal(unit_rows(centred), 1e-9)
        if not len(lines):
            return Outcome(Evidence(), 1.0)
        basis, curves = self.common.without(own).explaining(centred, Depth.CLOSE)
        left = basis.residual(lines)
        unexplained = float(np.vdot(left, left) / len(lines))
        if not len(orthonormal(left, LEAST_UNEXPLAINED)):
            return Outcome(UNTESTABLE, unexplained)
        rest = basis.residual(centred) / roots
        draws = _draws(values - rest, rest, np.random.default_rng(seed))
        graded = [_bends(v, draws[:_DRAWS, i]) for i, v in enumerate(values) if _is_graded(v)]
        bends = np.reshape(graded, (2 * len(graded), len(roots))) * roots
        drawn, is_curved = fit.predict(own, draws), len(curves.values) > 0
        waves = [w * roots for v in values if _is_graded(v) for w in curves_of(v, roots, _WAVES)]
        evidence = self._evidence(basis, lines, bends, np.array(waves), drawn, is_curved)
        return Outcome(evidence, unexplained)

    def _evidence(
        self,
        basis: Basis,
        lines: Floats,
        bends: Floats,
        waves: Floats,
        drawn: Floats,
        is_curved: bool,
    ) -> Evidence:
        """Whether y's residual follows the input's lines, its bends, or its effect in the model.

        The prediction without the input is the mean of those for its draws. Two sets of draws keep
        their noise from turning up in both residuals.
        """
        fit, roots = self.fit, self.terms.roots
        first, second = drawn[:_DRAWS].mean(axis=0), drawn[_DRAWS:].mean(axis=0)
        plain, again = (fit.predictions - first) * roots, (fit.predictions - second) * roots
        effect = plain * fit.emphasis(second)
        effect *= np.vdot(plain, plain) / (np.vdot(plain, effect) or 1.0)
        directions = np.vstack([effect / (np.linalg.norm(effect) or 1.0), bends])
        basis, errors = basis.including(second), (fit.targets - second) * roots
        memory = _memory(basis, lines, errors, fit.clusters) if fit.is_in_time else 1.0
        if is_curved:  # the models may have leant on the input for a curve of the others
            basis, _ = basis.explaining(errors, Depth.PRODUCTS)
        basis, _ = basis.explaining(directions, Depth.PRODUCTS if is_curved else Depth.CURVES)

        errors, variances = basis.residual(errors), fit.noise_profile(second)
        variances *= np.vdot(errors, errors) / (basis.spare * variances.sum())
        residuals = Residuals(basis, errors, variances, memory)
        lines = orthonormal(basis.residual(lines), LEAST_UNEXPLAINED)
        if not len(lines):
            return UNTESTABLE
        bends, effect = basis.residual(bends), basis.residual(effect)
        bends = orthonormal(bends - bends @ lines.T @ lines, LEAST_UNEXPLAINED)
        parts = [residuals.along_any(lines, self.level, _LINES + _BENDS * (not len(bends)))]
        if len(bends):
            parts.append(residuals.along_any(bends, self.level, _BENDS))
        if len(waves):
            # What the models missed of the input's own curve raises the upper bound.
            waves = orthonormal(np.vstack([lines, basis.residual(waves)]), LEAST_UNEXPLAINED)
            parts.append(Evidence(high=residuals.along_any(waves, self.level, 1.0).high))
        # The product of two estimates gives the effect's length without the noise of the draws.
        square = max(np.vdot(effect, again), np.vdot(effect, plain) / 2)
        if square > 1e-20 * len(roots):
            gain = np.vdot(errors, (fit.targets - first) * roots) - basis.spare * self.common.error
            parts.append(
                residuals.along(effect / square**0.5, gain, fit.inflation, self.level, _EFFECT)
            )
        return combined(parts, fit.performance_per_error(drawn) / basis.spare)


def _memory(basis: Basis, lines: Floats, errors: Floats, stretches: Indices) -> float:
    """The input's own trend is taken out of the errors, or a true effect would count against it."""
    own, left = orthonormal(basis.residual(lines), 1e-9), basis.residual(errors)
    return memory_factor(lines.T, (left - left @ own.T @ own).T, stretches)


def _draws(expected: Floats, rest: Floats, rng: np.random.Generator) -> Floats:
    """(draws, features, rows): values that the input might as well have had, given the others.

    Each row keeps its expected value, and takes the unexplained part from rows whose expected
    value is near. That carries over a category's flags, gaps, skew and much of a changing spread.
    Each half of the draws takes one donor from every quantile of those parts.
    """
    rows = rest.shape[1]
    shuffled = rng.permutation(rows)
    by_expected = shuffled[np.argsort(_main_axis(expected)[shuffled].round(9), kind="stable")]
    blocks = np.empty(rows, np.intp)
    blocks[by_expected] = np.arange(rows) * max(1, rows // _NEIGHBOURS) // rows
    donors, sizes = np.lexsort((_main_axis(rest), blocks)), np.bincount(blocks)
    quantiles = (np.tile(np.arange(_DRAWS), 2)[:, None] + rng.random((2 * _DRAWS, rows))) / _DRAWS
    places = (sizes.cumsum() - sizes)[blocks] + (quantiles * sizes[blocks]).astype(np.intp)
    draws: Floats = expected + rest[:, donors[places]].swapaxes(0, 1)
    return draws


def _main_axis(values: Floats) -> Floats:
    centred = values - values.mean(axis=1, keepdims=True)
    projected: Floats = np.linalg.eigh(centred @ centred.T)[1][:, -1] @ centred
    return projected


def _is_graded(values: Floats) -> bool:
    return bool(((values > values.min()) & (values < values.max())).any())


def _bends(values: Floats, draws: Floats) -> Floats:
    """A square and a cube with tamed tails, of unit length, each less its mean over the draws."""
    place = compressed(np.vstack([values, draws]))
    powers = np.array([place * place, place * place * place])
    lengths = powers.std(axis=(1, 2))[:, None] * len(values) ** 0.5
    bends: Floats = (powers[:, 0] - powers[:, 1:].mean(axis=1)) / lengths
    return bends
