"""The flows that ND4J's grid executioner was tested on, written with its legacy ops."""

import pytest

import opfuse as of


def zeros(*shape):
    return of.zeros(shape, "float32")


def floats(*values):
    return of.array(values, "float32")


def scalar(name, x, value):
    return of.execute_legacy("scalar", name, x, value, z=x)


def put(x, y):
    return of.execute_legacy("pairwise_transform", "set", x, y, z=x)


def test_a_scalar_op_then_reductions():
    x = scalar("Add", zeros(10), 10)
    assert [of.execute_legacy("reduce_same", "Max", x).item() for _ in range(2)] == [10, 10]
    assert of.stats().queued == 0


def test_set_then_scalar_ops():
    x, other = put(zeros(10), zeros(10) + 1), zeros(10)
    assert scalar("Add", x, 2).tolist() == [3] * 10
    assert scalar("set_scalar", put(zeros(3), floats(-1, -1, 1)), 1).tolist() == [1] * 3
    put(x, zeros(10) + 1)
    scalar("Add", other, 10)
    assert (x.tolist(), other.tolist()) == ([1] * 10, [10] * 10)


def test_reductions():
    unequal = of.execute_legacy("reduce3", "EqualsWithEps", zeros(10), zeros(10) + 1)
    total = of.execute_legacy("reduce_same", "Sum", zeros(5) + 1)
    rows = of.execute_legacy("reduce_same", "Sum", zeros(5, 5), dimensions=[1])
    assert (unequal.item(), total.item(), rows.tolist()) == (10, 5, [0] * 5)


def test_a_transform_twice():
    x = floats(-1, -1, 1)
    for _ in range(2):
        of.execute_legacy("transform_same", "Abs", x, z=x)
    assert x.tolist() == [1, 1, 1]


def test_the_later_set_wins():
    x = put(put(zeros(3), floats(-1, -1, 1)), floats(1, 1, 1))
    assert of.stats().queued == 2
    of.sync()
    assert (of.stats().queued, x.tolist()) == (0, [1, 1, 1])


def test_put_row_and_reversed_scalars():
    x = floats(1, 2, 3, 4).reshape(2, 2)
    x[1] = [5, 6]
    assert x.ravel().tolist() == [1, 2, 5, 6]
    calls = [("Add", 1, 2), ("ReverseSubtract", 3, 4), ("Multiply", 4, 3), ("ReverseDivide", 3, 4)]
    results = [scalar(name, floats(x), y).item() for name, x, y in calls]
    assert results == pytest.approx([3, 1, 12, 4 / 3])


def test_a_copy_does_not_see_a_later_write():
    a = zeros(5) + 1
    b = a.copy()
    a[0] = 0
    assert (a.tolist(), b.tolist()) == ([0, 1, 1, 1, 1], [1] * 5)
