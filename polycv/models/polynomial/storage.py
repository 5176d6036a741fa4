"""A polynomial's fit as the values of a JSON object, and back."""

from polycv.models.polynomial.basis import NewtonBasis
from polycv.models.polynomial.fit import Fit
from polycv.models.polynomial.newton import NewtonForm
from polycv.models.storage import Body, floats


def write_polynomial(fit: Fit) -> Body:
    """Store a polynomial in its Newton form."""
    return {
        "x_range": (fit.low, fit.high),
        "nodes": fit.form.basis.nodes,
        "scales": fit.form.basis.scales,
        "newton_coefficients": fit.form.coefficients,
        "remainders": fit.form.remainders,
        "covariance_root": fit.root,
        "residual_norm": fit.residual_norm,
        "total_norm": fit.total_norm,
        "points": fit.count,
    }


def read_polynomial(body: Body) -> Fit:
    """Undo `write_polynomial`."""
    basis = NewtonBasis(floats(body["nodes"]), floats(body["scales"]))
    form = NewtonForm(basis, floats(body["newton_coefficients"]), floats(body["remainders"]))
    norms = float(body["residual_norm"]), float(body["total_norm"])
    low, high = body["x_range"]
    return Fit(form, floats(body["covariance_root"]), *norms, int(body["points"]), low, high)
