"""What `explain` reports, through each door."""

import json
from collections import deque
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opfuse as of
from opfuse.compiler.executable import Executable
from opfuse.runtime import sites
from tests.support.counting import counting

on_cpu = pytest.mark.needs("kernel counts")
MIB = 1 << 20


def large():
    return of.array(np.linspace(-1, 1, MIB // 4, dtype="float32").reshape(512, 512))


def chain(x, y):
    x *= 1.5
    x += y
    np.tanh(x, out=x)


def causes(report):
    return [stop.cause for program in report.programs for stop in program.stops]


@pytest.mark.parametrize("door", [chain, of.jit(chain)])
def test_chain_is_one_kernel_with_its_lines_and_costs(door):
    report = of.explain(door, large(), large())
    (kernel,) = report.kernels
    assert (kernel.ops, kernel.kind) == (["multiply", "add", "tanh"], "loop fusion")
    assert [call.source for call in kernel.calls] == ["x *= 1.5", "x += y", "np.tanh(x, out=x)"]
    assert kernel.calls[0].location == f"{__file__}:{chain.__code__.co_firstlineno + 1}"
    assert kernel.edges == [(0, 1), (1, 2)] and "tanh(" in kernel.hlo
    assert (kernel.bytes_read // MIB, kernel.bytes_written) == (2, MIB)
    totals = report.totals
    assert (totals.launches, totals.kernels, totals.transcendentals) == (1, 1, MIB // 4)
    assert totals.flops == pytest.approx(2 * MIB // 4, abs=8)
    sizes = totals.bytes_accessed, totals.bytes_saved, totals.peak_bytes
    assert sizes == pytest.approx((3 * MIB, 4 * MIB, 2 * MIB), abs=64)
    assert "= tanh(" in report.program and "stablehlo.tanh" in report.stablehlo
    assert "input_output_alias" in report.hlo and "1.0 MiB donated" in str(report)


def test_it_reports_the_executable_of_the_warm_code(monkeypatch):
    def work(x):
        x -= 0.25
        np.sinh(x, out=x)

    x = of.ones((129, 131), "float32") + 0
    of.sync()
    with counting() as counts:
        report = of.explain(work, x)
    assert (counts.launches, counts.compiles) == (1, 1)
    texts, launch = [], Executable.__call__

    def noting(self, arrays, scalars):
        with jax.enable_x64(True):
            texts.append(self.function.lower(*arrays, *self.pack(scalars)).as_text())
        return launch(self, arrays, scalars)

    monkeypatch.setattr(Executable, "__call__", noting)
    for _ in range(2):
        work(x)
        of.sync()
    assert texts[-1] == report.stablehlo


def test_arguments_are_left_unchanged():
    @dataclass
    class Layer:
        weights: object

    def work(x, row, layer, arrays, *, host):
        x += 1
        assert row[0] == 2  # it is still a view of x
        layer.weights *= 3
        arrays[0] = jax.jit(lambda a: a + 1, donate_argnums=0)(arrays[0])
        host[...] = 7
        raise KeyError("late")

    x, weights, device, host = of.ones((128, 128)), large(), jnp.ones(9000), np.ones(3)
    arrays = [device]
    with pytest.raises(KeyError):
        of.explain(work, x, x[0], Layer(weights), arrays, host=host)
    of.explain(chain, weights, weights)
    np.testing.assert_array_equal(weights, large())
    assert arrays[0] is device and all((np.asarray(a) == 1).all() for a in (x, device, host))


def test_numpy_arrays_in_attributes_get_their_contents_back():
    @dataclass
    class Layer:
        weights: object

    def work(layer, row):
        layer.weights *= 3
        assert row[0] == 3

    weights = np.ones((2, 3))
    of.explain(work, Layer(weights), weights[0])
    np.testing.assert_array_equal(weights, 1)


def test_arguments_are_found_in_any_container():
    @dataclass(slots=True)
    class Layer:
        weights: object

    class Dense(Layer):
        __slots__ = ()

    def work(layer, history):
        layer.weights += 1
        history[0] += 1

    first, second = of.ones(3), of.ones(3)
    of.explain(work, Dense(first), deque([second]))
    np.testing.assert_array_equal([first, second], np.ones((2, 3)))


def test_ops_queued_before_are_not_its_own():
    x = np.exp(large())
    assert of.explain(np.sin, x).kernels[0].ops == ["sin"]


@pytest.mark.parametrize("kind", [of.array, jnp.asarray, np.asarray])
def test_one_op_and_a_meta_op(kind):
    x = kind(np.ones((8, 16), "float32"))
    (kernel,), line = of.explain(of.ops.relu, x).kernels, sites.here()
    assert [(call.name, call.location) for call in kernel.calls] == [("relu", line)]
    meta = of.ReduceMetaOp(of.step("add", 2.0), of.step("reduce_max", axis=1))
    report = of.explain(meta, x)
    assert report.totals.launches == 1
    assert any(k.kind == "reduction" and k.ops == ["add", "reduce_max"] for k in report.kernels)


def test_jitted_function_with_its_donation_and_its_own_primitives():
    def function(x, times):
        for _ in range(times):
            x = of.ops.tanh(x)
        return jnp.sin(of.ops.relu(x))

    x = large().jax()
    report = of.explain(jax.jit(function, static_argnums=1, donate_argnums=0), x, 2)
    (kernel,) = report.kernels
    assert kernel.ops == ["tanh", "tanh", "relu"] and "sine" in kernel.opcodes
    assert kernel.calls[0].source == "x = of.ops.tanh(x)"
    assert report.programs[0].compilation.reused_bytes == MIB and not x.is_deleted()
    assert report.totals.bytes_saved == pytest.approx(6 * MIB, abs=64)


def test_jitted_gradient_loop_and_graph(s):
    name = s.op("sigmoid", s.placeholder("x"), name="a/b(c)#1@d")
    graph = s.graph().function([name])

    def function(x):
        x = jax.lax.scan(lambda c, _: (of.ops.tanh(c), None), x, length=40)[0]
        return graph({}, {"x": x})[name].sum()

    report = of.explain(jax.jit(jax.grad(function)), large())
    placed = {call.name: call.location for kernel in report.kernels for call in kernel.calls}
    assert placed["sigmoid"] == name and placed["tanh"].startswith(__file__)
    (kernel, *_) = (kernel for kernel in report.kernels if "tanh" in kernel.opcodes)
    loop = kernel if kernel.inside is None else report.kernels[kernel.inside]
    assert loop.kind == "control flow"  # newer XLA makes one kernel of a whole loop


def test_stop_at_a_read_on_the_host():
    def work(x):
        y = x * 2
        if y[0, 0] < 0:
            y = np.exp(y)
        return y

    (stop,) = of.explain(work, large()).programs[0].stops
    assert (stop.cause, sites.source_text(stop.location)) == ("read on the host", "if y[0, 0] < 0:")


@pytest.mark.parametrize("cut", [lambda y: of.ops.unique(y)[0], lambda y: y[y > 2]])
def test_stop_at_a_data_dependent_shape(cut):
    report = of.explain(lambda x: cut(x + 1)[::-1] * 2, of.arange(6.0))
    assert causes(report) == ["data-dependent shape"]
    assert report.programs[0].stops[0].location.startswith(__file__)


def test_stop_at_the_size_cap_and_repeats_count():
    def work(x):
        for _ in range(96 * 4):
            x = np.cos(x)
        return x

    report = of.explain(work, of.ones(7))
    assert set(causes(report)) == {"size cap"} and len(report.programs) < report.totals.launches
    assert sum(len(kernel.ops) for kernel in report.kernels) >= 96 * 4


def test_stop_at_a_listener_and_the_rest_stays_fused():
    class Ear(of.Listener):
        def required_ops(self, graph):
            return ["tanh"]

        def op_execution(self, *arguments):
            pass

    with of.listen(Ear()):
        report = of.explain(lambda x: float(np.exp(np.tanh(x * 2 + 1))) + x, of.array(1.0))
    assert [k.ops for k in report.kernels] == [["multiply", "add"], ["tanh"], ["exp"], ["add"]]
    assert causes(report) == ["listener", "listener", "read on the host"]


def test_modes_are_honoured():
    with of.eager():
        assert causes(of.explain(chain, large(), large())) == ["eager mode"] * 2
    with of.panic():
        report = of.explain(chain, large(), large())
    assert "panic_scan" in report.kernels[-1].ops
    lines = [call.source for call in report.programs[0].ops if call.location]
    assert lines == ["x *= 1.5", "x += y", "np.tanh(x, out=x)"]
    assert causes(of.explain(lambda x: of.ops.exp(of.ops.sin(x)), jnp.ones(2))) == ["separate call"]


@on_cpu
def test_stops_between_kernels():
    report = of.explain(lambda x: of.ops.cholesky(np.exp(x)), of.eye(4) * 9)
    (library,) = (kernel for kernel in report.kernels if kernel.kind == "library call")
    assert "potrf" in library.library and library.stop.cause == "library call"
    assert report.kernels[library.sources[0]].stop.cause == "library call"
    report = of.explain(lambda x: x - x.astype("int32").sum(), large())
    assert {str(stop) for stop in report.stops} == {"XLA's choice"}


@on_cpu
@pytest.mark.parametrize(
    ("work", "opcode", "names"),
    [
        (lambda x: np.tanh(x @ np.eye(4) @ np.eye(4)), "dot", ["matmul"] * 2),
        (lambda x: np.tanh(np.cumsum(x + np.ones((600, 1)), 0)), "reduce-window", ["cumsum"]),
    ],
)
def test_op_whose_name_xla_drops_is_still_placed(work, opcode, names):
    report = of.explain(work, of.ones((1, 4)))
    calls = {call for k in report.kernels if opcode in k.opcodes for call in k.calls}
    assert [call.name for call in calls if call.name in names] == names
    assert not {op.name for op in report.folded} & set(names)


@on_cpu
def test_update_in_place_moves_only_its_part():
    def work(x):
        x[3] += 1

    assert max(k.bytes_read + k.bytes_written for k in of.explain(work, large()).kernels) < 8192


def test_data_is_plain():
    data = of.explain(chain, large(), large()).to_dict()
    assert json.loads(json.dumps(data)) == data
    assert data["programs"][0]["kernels"][0]["calls"][1]["source"] == "x += y"


def test_refusals_and_nothing_to_report():
    with pytest.raises(of.OpError, match="function: expected something to call, got NDArray"):
        of.explain(of.ones(2))
    for trace in (jax.jit, of.jit):
        with pytest.raises(of.OpError, match="being traced"):
            trace(lambda x: of.explain(of.ops.exp, x))(jnp.ones(2))
    with pytest.raises(of.OpError, match="out of bounds"):
        of.explain(lambda x: x[[5]], of.ones(2))
    assert "launched nothing" in str(of.explain(lambda x: x.T, of.ones((2, 2))))
