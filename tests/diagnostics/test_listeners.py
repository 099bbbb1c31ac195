"""Listeners of ops on arrays, and of a graph's run."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opfuse as of
from opfuse.graph import schedule
from tests.diagnostics.ears import Ears
from tests.support.counting import counting
from tests.support.models import FIXTURE_CASES

ARRAYS, INFERENCE = of.Operation.ARRAYS, of.Operation.INFERENCE
X = np.float32([1, 2, 3])


def chain(x):
    x += 1
    x *= 2
    np.tanh(x)
    x -= 3
    return x.sum()


@pytest.mark.parametrize("door", [chain, of.jit(chain), of.eager()(chain), of.panic()(chain)])
def test_each_op_is_heard_once_at_each_call_and_dropped_ones_too(door):
    door(of.array(X))
    for _ in range(3):
        ears = Ears()
        with of.listen(ears):
            total = door(of.array(X))
        assert ears.heard("op") == ["add", "multiply", "tanh", "subtract", "reduce_sum"]
        assert_array_equal(ears.arrays["multiply:0"], [[4, 6, 8]])
        assert total == 9


def test_order_of_callbacks_among_listeners():
    log = []
    with of.listen(Ears(log=log)), of.listen(Ears(log=log)):
        of.array(X) + 1
    told = [("op", "add"), ("array", "add:0")]
    assert log == [("start", ARRAYS)] * 2 + [("pre", "add")] * 2 + told * 2 + [("end", ARRAYS)] * 2


@pytest.mark.parametrize(
    ("listener", "launches"), [(Ears(["tanh"]), 3), (Ears([]), 1), (of.Listener(), 1)]
)
def test_what_no_listener_needs_stays_fused(listener, launches):
    fast = of.jit(chain)
    with counting() as counts, of.listen(listener):
        total = fast(of.array(X))
    assert (counts.launches, total) == (launches, 9)


def test_kept_arrays_survive_later_writes():
    ears, x = Ears(), of.ones(1 << 19) + 0
    with of.listen(ears):
        x += 1
    for _ in range(3):
        x += 1
        of.sync()
    assert (ears.arrays["add:0"][0] == 2).all()
    assert not ears.arrays["add:0"][0].flags.writeable


def test_listener_may_run_ops_of_its_own_unheard():
    class Summing(Ears):
        def activation_available(self, graph, at, batch, op, name, array):
            self.log.append(("sum", float(of.array(array).sum())))

    with of.listen(ears := Summing()):
        of.array(X) * 2 + 1
    assert (ears.heard("op"), ears.heard("sum")) == (["multiply", "add"], [12, 15])


def test_listeners_error_reaches_the_caller_and_costs_no_array():
    class Nosy(Ears):
        def op_execution(self, *arguments):
            np.asarray(x)

    x = of.array(X)
    with pytest.raises(of.OpError, match="still computing"), of.listen(ears := Nosy()):
        x += 1
    assert_array_equal(x, X + 1)
    assert ears.log[-1] == ("end", ARRAYS)


def test_op_whose_size_depends_on_data_is_heard_once():
    with of.listen(ears := Ears()):
        of.ops.unique(of.array([1, 1, 2]))
    assert ears.heard("pre") == ["unique"]


def test_failed_op_has_no_results_to_hear_of():
    with pytest.raises(of.OpError, match="out of bounds"), of.listen(ears := Ears()):
        (of.array(X) + 1)[[7]] * 2
    assert (ears.heard("pre"), ears.heard("op")) == (["add", "gather"], ["add"])


def test_what_is_no_listener_is_refused():
    with pytest.raises(of.OpError, match="expected an instance"), of.listen(of.Listener):
        pass


@pytest.fixture
def graph(s):
    doubled = s.op("multiply", s.placeholder("x"), 2.0, name="doubled")
    s.op("neg", s.op("square", s.op("add", doubled, 1.0, name="odd"), name="squared"), name="out")
    s.op("identity", s.op("exp", "x", name="aside", dtype="float64"), name="alias")
    return s.graph()


def test_run_tells_of_nodes_and_variables_in_order(graph):
    graph.run({"x": X}, ["odd"])
    ears = Ears()
    assert_array_equal(graph.run({"x": X}, ["odd"], [ears])["odd"], [3, 5, 7])
    assert ears.log == [
        ("start", INFERENCE),
        *[("pre", "multiply"), ("op", "multiply"), ("array", "doubled")],
        *[("pre", "add"), ("op", "add"), ("array", "odd")],
        ("end", INFERENCE),
    ]
    with of.listen(enclosing := Ears()):
        graph.run({"x": X}, ["odd"], [enclosing])
    assert enclosing.log[1:-1] == ears.log


def test_required_variables_are_computed_and_the_rest_stays_fused(graph):
    ears = Ears(variables=["squared"])
    with counting() as counts:
        assert list(graph.run({"x": X}, ["out"], [ears])) == ["out"]
    assert (counts.launches, ears.heard("array")) == (3, ["squared"])
    graph.run({"x": X}, ["odd"], [ears := Ears(variables=["aside", "alias", "x"])])
    assert ears.heard("array") == ["aside", "alias", "x"]
    assert_allclose(ears.arrays["aside"][0], np.exp(X), rtol=1e-6)
    assert ears.arrays["aside"][0].dtype == np.float64


def test_unknown_variable_is_refused_and_inactive_listener_is_left_alone(graph):
    ears = Ears(variables=["nowhere"])
    with pytest.raises(of.OpError, match="Listener Ears requested variable nowhere that is not"):
        graph.run({"x": X}, ["out"], [ears])
    ears.is_active = lambda operation: operation is of.Operation.TRAINING
    graph.run({"x": X}, ["out"], [ears])
    assert not ears.log


def test_operation_ends_after_an_error(graph):
    with pytest.raises(of.OpError):
        graph.run({}, ["out"], [ears := Ears()])
    assert ears.log == [("start", INFERENCE), ("end", INFERENCE)]


def test_each_pass_of_a_loop_and_only_the_branch_taken(s):
    def body(i, v):
        doubled = lambda v: s.op("multiply", v, 2.0, name="doubled")  # noqa: E731
        negated = lambda v: s.op("neg", v, name="negated")  # noqa: E731
        return [s.cond(s.op("less", i, 2), doubled, negated, v)]

    (out,) = s.repeat(s.placeholder("n", "int32"), body, [s.placeholder("x")])
    ears = Ears(variables=["doubled", "negated"])
    assert_array_equal(s.graph().run({"x": X, "n": 3}, [out], [ears])[out], -4 * X)
    assert ears.heard("array") == ["doubled", "doubled", "negated"]
    assert [at.frames[0][1] for at in ears.ats] == [0, 1, 2]


@pytest.mark.parametrize("name", ["dense", "while_nested", "if_with_while", "tensor_array"])
def test_saved_graphs_give_the_same_results_op_by_op(name):
    case, validator = FIXTURE_CASES[name], of.listeners.NonInplaceValidationListener()
    with of.panic():
        results = case.load().run(case.arrays("inputs"), case.details["outputs"], [validator])
    case.assert_matches(results)
    assert validator.passes and not validator.failures


def test_many_required_variables_are_scheduled_together_and_once():
    graph = of.Graph()
    x = graph.placeholder("x", shape=(), dtype="float32")
    chain = [f"link{i}" for i in range(100)]
    for name in chain:
        x = (-x).named(name)
    (x,) = graph.while_loop(lambda y: y < 4, lambda y: [(y * 2).named("looped")], [x])
    graph.cond(x > 0, lambda: -x, lambda: (x * 3).named("untaken")).named("out")
    ears = Ears(variables=[*chain, "looped", "untaken"])
    with mock.patch.object(schedule, "nest_loops", wraps=schedule.nest_loops) as scheduling:
        graph.run({"x": 1}, ["out"], [ears])
        first = scheduling.call_count
        graph.run({"x": 1}, ["out"], [ears])
    assert scheduling.call_count == first < 20
    assert ears.heard("array") == [*chain, "looped", "looped"] * 2
