"""Devices and sharding. It needs four devices: test_simulated.py runs it."""

from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import opfuse as of
from opfuse.cli.main import main
from tests.support.counting import counting
from tests.support.models import FIXTURE_CASES
from tests.support.tolerances import assert_close

pytestmark = pytest.mark.filterwarnings("error:Some donated buffers")

DEVICES = jax.devices()
MESH = Mesh(np.array(DEVICES), ("data",))
ROWS = NamedSharding(MESH, P("data"))
DATA = np.random.default_rng(0).uniform(1, 2, (8, 12)).astype(np.float32)
LARGE = (1024, 512)  # in float32, large enough for a spare buffer
DENSE = FIXTURE_CASES["dense"]


@pytest.fixture(params=["automatic", "explicit"])
def rows(request):
    mesh = MESH if request.param == "automatic" else jax.make_mesh((4,), ("data",))
    return NamedSharding(mesh, P("data"))


def is_split_as(array, sharding):
    return array.sharding.is_equivalent_to(sharding, array.ndim)


def test_constructors_take_a_device():
    made = [
        of.array([1, 2], device="cpu:2"),
        of.asarray(of.ones(2), device=DEVICES[2]),
        of.zeros(LARGE, device="cpu:2"),
        of.full((2, 2), [1, 2], device="cpu:2"),
        of.arange(3, device="cpu:2"),
        of.ones_like(DATA, device="cpu:2"),
        np.zeros_like(of.ones(3).to("cpu:2")),
    ]
    assert [(x + 1).device for x in made] == [DEVICES[2]] * len(made)
    big = of.full(4, 2**40, device=ROWS)
    assert (big.dtype, big.tolist(), big.device) == (np.int64, [2**40] * 4, ROWS)


def test_to_gives_an_array_of_its_own():
    x = of.ones(LARGE, "float32", device="cpu:1") + 1
    y = x.to("cpu:1")
    for _ in range(3):
        x += 1
        of.sync()
    assert (x[0, 0].item(), y[0, 0].item()) == (5, 2)


def test_mixed_devices_are_refused_at_the_call():
    x, y = of.ones(3, device="cpu:1"), of.ones(3, device="cpu:2")
    with pytest.raises(of.OpError, match=r"add: .* is on cpu:2, but .* is on cpu:1"):
        x += y
    with pytest.raises(of.OpError, match="add: y: it is on cpu:2, but x is on cpu:1"):
        of.ops.add(x.jax(), y.jax())
    with pytest.raises(of.OpError, match=r"shape \(3,\) cannot be split"):
        x.to(ROWS)
    assert x.tolist() == [1, 1, 1]


@pytest.mark.parametrize("shape", [(4, 4), LARGE])
def test_one_batch_holds_work_on_several_devices(shape):
    free = of.ones(shape, "float32")
    one, many = free.to("cpu:1"), free.to(ROWS)
    for _ in range(3):
        free += 1
        one += free
        many = many * 2 + free
        of.sync()
    assert (free.device, one.device, many.device) == (DEVICES[0], DEVICES[1], ROWS)
    assert not free.jax().committed
    assert [np.asarray(x)[-1, -1] for x in (free, one, many)] == [4, 10, 26]


def test_a_failed_check_on_one_device_spares_the_others():
    x, y = of.arange(3, device="cpu:1"), of.arange(3, device="cpu:2")
    for _ in range(3):
        fine, bad = x[of.array([1])], y[of.array([7])]
        with pytest.raises(of.OpError):
            of.sync()
        assert fine.tolist() == [1]
        with pytest.raises(of.OpError):
            bad.tolist()


def test_queued_ops_run_under_the_default_device_of_their_call():
    x = of.ones(LARGE, "float32")
    with ThreadPoolExecutor(1) as other:
        for _ in range(3):
            before = x + 1
            with of.default_device("cpu:3"):
                made, inside = of.array(DATA), x + 2
                assert other.submit(lambda y=inside: y.device).result() == DEVICES[3]
                assert other.submit(lambda: (x + 3).device).result() == DEVICES[0]
                last = x + 4
            assert [y.device.id for y in (before, made, last, x + 5)] == [0, 3, 3, 0]


@pytest.mark.parametrize("device", ["cpu:1", ROWS])
@pytest.mark.parametrize("is_jitted", [False, True])
def test_a_steady_loop_reuses_buffers_and_moves_no_array(device, is_jitted):
    def step(x, y):
        x += y
        return x * y

    step = of.jit(step) if is_jitted else step
    x, y = (of.ones(LARGE, "float32", device=device) for _ in range(2))
    addresses = []
    for index in range(6):
        with jax.transfer_guard("disallow" if index > 3 else "allow"):
            z = step(x, y)
            of.sync()
        addresses.append(x._value.buffer.addressable_data(0).unsafe_buffer_pointer())
    assert addresses[-1] == addresses[-2]
    assert (z.sharding, z[-1, -1].item()) == (y.sharding, 7)


def test_every_door_keeps_a_sharding(rows):
    meta = of.MetaOp(of.step("add", 2.0), of.step("multiply", DATA))
    doors = [
        lambda x: (x + 2) * DATA,
        of.jit(lambda x: (x + 2) * DATA),
        meta,
        lambda x: meta(x.jax()),
        lambda x: of.ops.multiply(of.ops.add(x.jax(), 2.0), jax.numpy.asarray(DATA)),
        lambda x: of.execute("multiply", [x + 2, DATA])[0],
    ]
    x = of.array(DATA, device=rows)
    for door in doors * 2:
        result = door(x)
        assert result.sharding == rows
        assert_close(result, (DATA + 2) * DATA)


def test_writes_keep_a_sharding(rows):
    x, expected = of.array(DATA, device=rows), DATA.copy()
    for array in (x, expected, x, expected):
        array[...] = 3
        array[1:6, ::2] += DATA[1:6, ::2]
        array[np.array([0, 7])] = 5
        np.matmul(array, DATA.T @ DATA, out=array)
    assert x.sharding == np.zeros_like(x).sharding == rows
    assert_close(x, expected)
    assert_close(x[2:5].T, expected[2:5].T)


def test_sharded_results_match_unsharded_ones(rows):
    def work(x):
        return [
            x.T @ x,
            x.max(axis=0),
            np.cumsum(x, 0),
            np.sort(np.tile(x, (1, 32)), axis=0),
            np.unwrap(x),  # which NumPy runs
            x[x > 1.5],
            of.ops.softmax(x),
        ]

    for got, wanted in zip(work(of.array(DATA, device=rows)), work(of.array(DATA)), strict=True):
        assert got.sharding.device_set == set(DEVICES)
        assert_close(got, wanted)
    assert of.array(jax.device_put(DATA, rows), "float64").sharding == rows


def test_panic_keeps_a_sharding_and_finds_the_op(rows):
    x, apart = of.ones(LARGE, "float32", device=rows), of.ones(3, device="cpu:1")
    with of.panic():
        x *= 2
        apart += 1
    assert (x.sharding, apart.device) == (rows, DEVICES[1])
    x[1000, 3] = -1
    with pytest.raises(of.PanicError) as raised, of.panic():
        np.log(x)
    assert (raised.value.op, raised.value.index) == ("log", (1000, 3))


def batch(count=8):
    feeds = DENSE.arrays("gradient_inputs")
    return {name: np.resize(x, (count, *x.shape[1:])) for name, x in feeds.items()}


def split_variable(graph):
    """A variable whose first axis can be halved."""
    return next(name for name, x in graph.variables.items() if x.ndim == 2 and len(x) % 2 == 0)


def test_a_graph_runs_on_its_device(capsys):
    graph, feeds = of.load(DENSE.path, device="cpu:2"), DENSE.arrays("inputs")
    name = split_variable(graph)
    graph.variables[name] = np.asarray(graph.variables[name])
    assert graph.variables[name].device == DEVICES[2]
    for _ in range(2):
        results = graph.run(feeds, DENSE.arrays("expected"))
        DENSE.assert_matches(results)
        assert {x.device for x in results.values()} == {DEVICES[2]}
    with pytest.raises(of.OpError, match="on cpu:1, but the graph is on cpu:2"):
        graph.run({name: of.array(x, device="cpu:1") for name, x in feeds.items()}, "out")
    command = ["run", str(DENSE.path), "--feed", str(DENSE.folder / "inputs.npz"), "--device"]
    assert (main([*command, "cpu:3"]), main([*command, "cpu:4"])) == (0, 1)
    assert "no 'cpu:4'" in capsys.readouterr().err


def test_run_takes_a_mesh_or_sharded_feeds(rows):
    graph, feeds = DENSE.load(), batch()
    expected = graph.run(feeds, "out")["out"]
    sharded = {name: jax.device_put(x, rows) for name, x in feeds.items()}
    for given, mesh in [(feeds, rows.mesh), (sharded, None)]:
        graph.run(given, "out", mesh=mesh)
        graph.run(given, "out", mesh=mesh)
        with counting() as counts:
            result = graph.run(given, "out", mesh=mesh)["out"]
        assert (counts.launches, counts.compiles) == (1, 0)
        assert is_split_as(result, rows)
        assert_close(result, expected)
    with of.panic():
        assert is_split_as(graph.run(sharded, "out")["out"], rows)
    assert_close(graph.run(batch(7), "out", mesh=rows.mesh)["out"], expected[:7])
    assert graph.run(feeds, "out")["out"].device == DEVICES[0]


@pytest.mark.parametrize("is_explicit", [False, True])
def test_fit_on_a_mesh_gives_the_same_weights(is_explicit):
    axes = "data", "model"
    mesh = jax.make_mesh((2, 2), axes) if is_explicit else Mesh(np.reshape(DEVICES, (2, 2)), axes)
    alone, together = DENSE.load(), DENSE.load()
    name, config = split_variable(alone), of.training.Adam(0.01)
    losses = alone.fit([batch(), batch(5)], 2, config)
    curve = together.fit([batch(), batch(5)], 2, config, mesh=mesh, shardings={name: P("model")})
    assert_close(np.float32(curve), losses)
    for key, weight in together.variables.items():
        assert weight.sharding == NamedSharding(mesh, P("model") if key == name else P())
        assert_close(weight, alone.variables[key])
    together.to(mesh, {name: P()})  # what processes do before one of them saves
    state = together.model.updater_state[name].values()
    assert {x.sharding for x in state} == {NamedSharding(mesh, P())}
    if not is_explicit:
        assert_close(np.float32(together.to("cpu:1").fit(batch())), alone.fit(batch()))


def test_a_layout_that_cannot_be_is_refused():
    graph = DENSE.load()
    name = split_variable(graph)
    for options, message in [
        ({"mesh": "cpu"}, "expected a jax.sharding.Mesh"),
        ({"shardings": {name: P("data")}}, "mesh: it is needed"),
        ({"mesh": MESH, "shardings": {"nothing": P()}}, "no variable or placeholder 'nothing'"),
        ({"mesh": MESH, "shardings": {name: P("model")}}, "model"),
        ({"mesh": MESH, "shardings": {name: P(None, None, "data")}}, "cannot be split"),
    ]:
        with pytest.raises(of.OpError, match=message):
            graph.fit(batch(), **options)
    assert not any(x.committed for x in graph.variables.values())


def test_explain_shows_the_collectives(rows):
    x = of.array(DATA, device=rows)
    chain = of.explain(lambda x: np.tanh(x * 2 + 1), x)
    assert (len(chain.kernels), chain.collectives) == (1, [])
    total = of.explain(lambda x: (x * 2).sum(axis=0), x)
    (collective,) = total.collectives
    assert collective.collective == "all-reduce"
    assert "all-reduce" in str(total)
    assert DENSE.load().explain(batch(), "out", mesh=rows.mesh).collectives == []
    assert DENSE.load().explain(batch(), "loss", mesh=rows.mesh).collectives


def test_a_graph_on_a_mesh_gives_gradients_and_an_export(rows):
    alone, together, feeds = DENSE.load(), DENSE.load().to(rows.mesh), batch()
    gradients = together.gradients(feeds)
    for name, expected in alone.gradients(feeds).items():
        assert_close(gradients[name], expected)
    inputs = {name: feeds[name] for name in alone.needs("out")}
    outputs, _ = together.export(None, inputs, "out").call(inputs)
    assert_close(outputs["out"], alone.run(feeds, "out")["out"])


def test_a_sharded_maximum_keeps_nan():
    data = np.ones((4, 5000), np.float32)
    data[3, -1] = np.nan
    x = of.array(data, device=ROWS)
    for axis in (0, 1, None):
        assert_close(x.max(axis=axis), data.max(axis=axis))


def test_a_panic_in_fit_on_a_mesh_leaves_the_weights(rows):
    graph, feeds = DENSE.load(), batch()
    with of.panic():
        graph.fit(feeds, config=of.training.Sgd(0.1), mesh=rows.mesh)
    before = dict(graph.variables)
    feeds["in"][5, 1] = np.nan
    with pytest.raises(of.PanicError) as raised, of.panic():
        graph.fit(feeds)
    assert raised.value.index == (5, 1)
    for name, weight in graph.variables.items():
        assert weight.sharding == NamedSharding(rows.mesh, P())
        np.testing.assert_array_equal(weight, before[name])
