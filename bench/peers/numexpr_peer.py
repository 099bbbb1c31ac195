import numexpr
import numpy as np

from bench.timing import contender
from bench.workloads.chains import Y

_FORMS = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
}


def chain(work):
    if work.panic:
        return
    x, y = work.inputs()
    # Scalars of the array's dtype, or numexpr would compute in float64.
    names, expression = {"x": x, Y: y}, "x"
    for position, (op, operand) in enumerate(work.steps):
        name = Y if operand == Y else f"s{position}"
        if operand not in (None, Y):
            names[name] = x.dtype.type(operand)
        form = _FORMS.get(op, op + ("({})" if operand is None else "({}, {})"))
        expression = form.format(expression, name)
    out = x if work.in_place else np.empty_like(x)

    def run():
        numexpr.evaluate(expression, names, out=out)
        # NumPy's reductions are faster than numexpr's.
        return getattr(out, work.reduction[0])(work.reduction[1]) if work.reduction else out

    yield contender("numexpr", run)
