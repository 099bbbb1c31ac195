"""A chain as the Python source that a user of NumPy, JAX or PyTorch would write."""

_SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}


def chain_function(chain, xp, functions, in_place, reduction=None):
    """`function(x, y)`. `functions` gives the source of a step that has no operator.

    With `in_place` every step after the first overwrites its input, and so does the first if the
    chain itself is in place.
    """
    lines = []
    for position, (op, operand) in enumerate(chain.steps):
        overwrites = in_place and (chain.in_place or position > 0)
        if op in _SYMBOLS:
            symbol = _SYMBOLS[op]
            lines.append(f"x {symbol}= {operand}" if overwrites else f"x = x {symbol} {operand}")
        else:
            lines.append(f"x = {functions(op, operand, overwrites)}")
    if chain.reduction:
        op, axis = chain.reduction
        lines.append(
            f"x = xp.{reduction or op}(x, {axis})" if op == "max" else f"x = x.sum({axis})"
        )
    scope = {"xp": xp}
    exec("def function(x, y):\n" + "".join(f"    {line}\n" for line in [*lines, "return x"]), scope)
    return scope["function"]


def ufunc(op, operand, overwrites):
    arguments = ["x", *([] if operand is None else [str(operand)]), *["out=x"] * overwrites]
    return f"xp.{op}({', '.join(arguments)})"
