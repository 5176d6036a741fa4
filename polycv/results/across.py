"""Quantities that are worked out from the parameters of several curves, such as a potency ratio."""

import ast
import math
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from polycv.core.arrays import Floats
from polycv.core.lstsq.uncertainty import quantile
from polycv.errors import InputError
from polycv.inputs.options import read_fraction
from polycv.models.derived import Derived
from polycv.models.formula.limits.quantity import STEP, read_quantity
from polycv.models.formula.model import CurveFit
from polycv.models.formula.search.jacobian import difference
from polycv.models.formula.spec import own_names

# A curve's flat position, and the place of one of its parameters.
Cell: TypeAlias = tuple[int, int]

# A name and a label in brackets, in which quoted text may hold anything.
SUBSCRIPT = re.compile(r"""([^\W\d]\w*)\s*\[((?:'[^']*'|"[^"]*"|[^\]'"])*)\]""")


@attrs.frozen(eq=False)
class Across:
    """The parameters of many curves, with a row of `points` for each.

    `find` gives the position of a curve from its label, and `model` its fit from its position.
    """

    names: Sequence[str]
    shared: Sequence[str]
    labels: Sequence[Hashable]
    points: Floats
    find: Callable[[Hashable], int]
    model: Callable[[int], CurveFit]

    @np.errstate(all="ignore")
    def derive(self, quantity: object, level: float) -> Derived:
        """Estimate a `quantity` by the delta method."""
        function = self._read(quantity)
        used: dict[Cell, float] = {}
        value = np.asarray(function(lambda cell: used.setdefault(cell, self.points[cell])))
        models = {curve: self.model(curve) for curve, _ in used}
        if not used or value.shape or value.dtype.kind not in "fiu" or not np.isfinite(value):
            raise InputError(f"the quantity must be one finite number at the fit, but is {value}")

        def at(values: Floats) -> Any:
            moved = dict(zip(used, values, strict=True))
            return function(lambda cell: moved.get(cell, self.points[cell]))

        here = np.array(list(used.values()))
        bounds = np.array([models[curve]._fit.ranges[i] for curve, i in used])
        gradients = {curve: np.zeros(len(self.names)) for curve in models}
        for place, (curve, i) in enumerate(used):
            if step := min(models[curve]._fit.steps[i], STEP * abs(here[place]) or math.inf):
                gradients[curve][i] = difference(at, here, value, place, step, bounds)[0]
        stderr, dof = self._uncertainty(models, gradients)
        half = quantile(read_fraction(level, "level"), dof) * stderr
        return Derived(float(value), stderr, float(value - half), float(value + half), "wald")

    def _uncertainty(
        self, models: Mapping[int, CurveFit], gradients: Mapping[int, Floats]
    ) -> tuple[float, float | None]:
        """Return the standard error, and its degrees of freedom unless the noise is known."""
        if any(np.isinf(models[c]._fit.errors[g != 0]).any() for c, g in gradients.items()):
            return math.inf, None
        roots = [
            model._covariance_root(gradients[c] @ model._fit.root) for c, model in models.items()
        ]
        dofs = [model._noise_dof(model._allowance) for model in models.values()]
        if count := len(self.shared):
            # A root's last columns are errors that the curves share, which add before they square.
            parts = [*(root[:-count] for root in roots), sum(root[-count:] for root in roots)]
            return math.hypot(*np.concatenate(parts)), dofs[0]
        errors = np.array([math.hypot(*root) for root in roots])
        stderr = math.hypot(*errors)
        # Welch and Satterthwaite: 1/dof = Σ share² / own dof, over the shares of the variance.
        inverse = sum((e / stderr) ** 4 / dof for e, dof in zip(errors, dofs, strict=True) if dof)
        return stderr, 1 / inverse if inverse > 0 else None

    def _read(self, quantity: object) -> Callable[[Callable[[Cell], float]], Any]:
        """Return the quantity as a function of a way to look up its parameters."""
        if isinstance(quantity, str):
            return self._read_text(quantity)
        call = read_quantity(quantity, self.names)

        def function(look_up: Callable[[Cell], float]) -> Any:
            return call(_Arguments(self, look_up))

        return function

    def _read_text(self, text: str) -> Callable[[Callable[[Cell], float]], Any]:
        cells = {name: self.cell(name, None) for name in self.shared}

        def as_name(found: re.Match[str]) -> str:
            try:
                label = ast.literal_eval(found[2].strip())
            except (ValueError, SyntaxError):
                raise InputError(f"put the label in {found[0]} in quotes, as in k['a']") from None
            name = f"{found[1]}_of_curve_{len(cells)}"
            cells[name] = self.cell(own_names([found[1]], self.names)[0], label)
            return name

        plain = SUBSCRIPT.sub(as_name, text)
        for name in set(re.findall(r"[^\W\d]\w*", plain)) & set(self.names) - set(self.shared):
            raise InputError(f"each curve has its own {name}; name one, as in {name}['a']")
        order = list(cells.values())
        call = read_quantity(plain, list(cells))
        return lambda look_up: call([look_up(cell) for cell in order])

    def cell(self, name: str, label: Hashable) -> Cell:
        """Locate a parameter. With no `label` it is a shared one, which any fitted curve has."""
        first = int(np.isnan(self.points[:, 0]).argmin())
        try:
            return first if label is None else self.find(label), self.names.index(name)
        except (KeyError, IndexError):
            raise InputError(f"no curve is named {label!r}") from None


@attrs.frozen
class _Arguments:
    """A function's arguments by position: a number if it is shared, and else a mapping by label."""

    across: Across
    look_up: Callable[[Cell], float]

    def __getitem__(self, place: int) -> "float | _ByLabel":
        name = self.across.names[place]
        if name in self.across.shared:
            return self.look_up(self.across.cell(name, None))
        return _ByLabel(self, name)


@attrs.frozen(eq=False)
class _ByLabel(Mapping[Hashable, float]):
    arguments: _Arguments
    name: str

    def __getitem__(self, label: Hashable) -> float:
        return self.arguments.look_up(self.arguments.across.cell(self.name, label))

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.arguments.across.labels)

    def __len__(self) -> int:
        return len(self.arguments.across.labels)
