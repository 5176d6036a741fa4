"""One formula's estimates on many curves. Errors and poles are worked out when first read."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from polycv.core.arrays import Flags, Floats, blocks, read_only
from polycv.core.dataset import Dataset
from polycv.models.formula.estimate import Estimate, Findings
from polycv.models.formula.many.slopes import Slopes, find_poles, linearise
from polycv.models.formula.many.stack import Stack, problem_of
from polycv.models.formula.search.batch import CHUNK_CELLS
from polycv.models.formula.search.doubts import find_pole
from polycv.models.formula.search.ladder import CurveSpec


@attrs.frozen(eq=False)
class Estimates:
    """What an `Estimate` holds, in arrays whose first axis is the curve of `data`.

    `evaluations` is the mean number that a curve took.
    """

    spec: CurveSpec
    data: Dataset
    point: Floats
    converged: Flags
    residual_norm: Floats
    total_norm: Floats
    evaluations: int
    _known: dict[int, Slopes] = attrs.field(factory=dict, init=False, repr=False)

    @cached_property
    def root(self) -> Floats:
        """The roots of the covariances for unit noise, with shape (curves, parameters, free)."""
        return read_only(np.concatenate([self._slopes(part).root for part in self._parts]))

    @cached_property
    def errors(self) -> Floats:
        """The standard errors for unit noise, which are infinite for a parameter that is lost."""
        return read_only(np.concatenate([self._slopes(part).errors for part in self._parts]))

    @cached_property
    def undetermined(self) -> Flags:
        """Marks the parameters that the data cannot determine."""
        return read_only(np.concatenate([self._slopes(part).undetermined for part in self._parts]))

    @cached_property
    def pole(self) -> Floats:
        """An x between each curve's points at which it is infinite, or else NaN."""
        with np.errstate(all="ignore"):
            poles = [find_poles(*self._at(part)) for part in self._parts]
        return read_only(np.concatenate(poles))

    @np.errstate(all="ignore")
    def one(self, curve: int, data: Dataset) -> Estimate:
        """Return the estimate of one curve, whose own points are `data`."""
        part = self._parts[curve // self._parts[0].stop]
        slopes, place = self._slopes(part), curve - part.start
        problem, point = problem_of(self.spec, self.data, curve), self.point[curve].copy()
        findings = Findings(
            self.evaluations,
            bool(self.converged[curve]),
            "no point passed the test of a minimum",
            read_only(slopes.undetermined[place].copy()),
            pole=find_pole(problem, point[problem.is_free]),
        )
        root = slopes.root[place]
        return Estimate(
            self.spec.formula,
            read_only(point),
            self.spec.ranges,
            read_only(slopes.errors[place].copy()),
            read_only(slopes.steps[place].copy()),
            read_only(np.ascontiguousarray(root[:, root.any(axis=0)])),
            float(self.residual_norm[curve]),
            float(self.total_norm[curve]),
            len(problem.data),
            problem.marks,
            findings,
            data,
        )

    @cached_property
    def _parts(self) -> list[slice]:
        return list(blocks(len(self.point), CHUNK_CELLS // len(self.data) + 1))

    def _at(self, part: slice) -> tuple[Stack, Floats]:
        stack = Stack.of(self.spec, self.data, part)
        return stack, self.point[part].T[stack.batch.problem.is_free]

    @np.errstate(all="ignore")
    def _slopes(self, part: slice) -> Slopes:
        """Return the slopes of a part of the curves, for all parameters in the caller's units."""
        if part.start not in self._known:
            stack, points = self._at(part)
            root, errors, steps, is_lost = linearise(stack, points)
            errors = np.where(is_lost, np.inf, errors)
            own = root / stack.units[:, None, None], errors / stack.units[:, None], steps, is_lost
            is_free = stack.batch.problem.is_free
            self._known[part.start] = Slopes._make(_among_all(each, is_free) for each in own)
        return self._known[part.start]


def _among_all(values: NDArray[Any], is_free: Flags) -> NDArray[Any]:
    whole = np.zeros((len(values), len(is_free), *values.shape[2:]), dtype=values.dtype)
    whole[:, is_free] = values
    return whole
