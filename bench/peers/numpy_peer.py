import numpy as np

from bench.peers.expressions import chain_function, ufunc
from bench.timing import contender


def chain(work):
    if work.panic:
        return
    function, (x, y) = chain_function(work, np, ufunc, in_place=True), work.inputs()
    yield contender("NumPy", lambda: function(x, y))


def program(work, inputs):
    arrays = [array.copy() for array in inputs]
    yield contender("NumPy", lambda: work.function(np, *arrays))
