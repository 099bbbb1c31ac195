"""Export to StableHLO."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import opfuse as of
from tests.graph.sketch import Sketch, run
from tests.support.models import FIXTURE_CASES, SHARED_CASES

CASES = FIXTURE_CASES | SHARED_CASES
NETWORKS = ["attention", "convolutional", "dense", "lstm", "LenetMnistSD", "MLPMoonSD"]
NETWORKS += ["RnnCsvSequenceClassification1"]

WITHOUT_OPFUSE = """
import pathlib, sys
sys.modules["opfuse"] = sys.modules["opfuse_lowering"] = None  # importing either now fails
import jax, numpy as np
for path in pathlib.Path().glob("*.bin"):
    module = jax.export.deserialize(bytearray(path.read_bytes()))
    for size in (1, 5):
        outputs, status = module.call(dict(np.load(f"{path.stem}-{size}.npz")))
        assert status == 0
        np.savez(f"{path.stem}-{size}-out.npz", **outputs)
"""


@pytest.fixture
def s():
    return Sketch()


def test_networks_run_at_two_batch_sizes_without_opfuse(tmp_path):
    expected = {}
    for name in CASES.keys() & set(NETWORKS):
        graph, feeds = CASES[name].load(), CASES[name].arrays("inputs")
        outputs = list(CASES[name].arrays("expected"))
        feeds = {key: feeds[key] for key in graph.needs(outputs)}
        batch = {"in": 0} if name.startswith("Rnn") else None  # its file declares a fixed batch
        module = graph.export(tmp_path / f"{name}.bin", feeds, outputs, batch=batch)
        assert module.platforms == ("cpu", "cuda", "tpu")
        CASES[name].assert_matches(module.call(feeds)[0])
        for size in (1, 5):
            fed = {key: x[np.arange(size) % len(x)] for key, x in feeds.items()}
            np.savez(tmp_path / f"{name}-{size}.npz", **fed)
            # XLA may sum in another order where weights are constants. LeNet's logits reach 187,
            # so its softmax shows that, and only another export is a like reference.
            expected[f"{name}-{size}-out.npz"] = (
                graph.export(None, fed, outputs, batch={}).call(fed)[0]
                if name == "LenetMnistSD"
                else graph.run(fed, outputs)
            )
    done = subprocess.run(
        [sys.executable, "-I", "-c", WITHOUT_OPFUSE], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    for file, results in expected.items():
        with np.load(tmp_path / file) as got:
            for key, wanted in results.items():
                np.testing.assert_allclose(got[key], np.asarray(wanted), 1e-5, 1e-6, strict=True)


def test_value_checks_become_the_status(s):
    table = s.variable("table", np.arange(6).reshape(3, 2))
    rows, flag = s.placeholder("rows", "int32", (-1,)), s.placeholder("flag", "bool", ())
    out = s.cond(
        flag,
        lambda r: s.op("gather", table, r),
        lambda r: s.op("gather", table, s.op("zeros_as", r)),
        rows,
    )
    module = s.graph().export(outputs=out)
    outputs, status = module.call({"rows": np.int32([2, 0]), "flag": np.array(True)})
    assert status == of.OpStatus.OK and outputs[out].tolist() == [[4, 5], [0, 1]]
    bad = {"rows": np.int32([0, 1, 3]), "flag": np.array(True)}
    with pytest.raises(of.OpError) as raised:
        s.graph().run(bad, out)
    assert module.call(bad)[1] == raised.value.status != of.OpStatus.OK
    assert module.call(bad | {"flag": np.array(False)})[1] == of.OpStatus.OK


@pytest.mark.parametrize(
    ("dtype", "mark"), [("f4", np.nan), ("i4", -(2**31)), ("u1", 255), ("bool", False)]
)
def test_no_output_of_a_failed_run_passes_for_an_answer(dtype, mark):
    table, rows = np.ones(3, dtype), np.int32([2, 0])
    module = of.export(lambda rows: (of.ops.gather(table, rows), jnp.asarray(table)), rows)
    (gathered, untouched), _ = module.call(rows)
    assert gathered.all() and untouched.all()
    for output in module.call(rows + 1)[0]:
        np.testing.assert_array_equal(output, np.full(output.shape, mark, dtype), strict=True)


def test_a_key_among_the_outputs_of_a_run_that_can_fail():
    table, rows = np.ones(3, "f4"), np.int32([2, 0])
    module = of.export(lambda rows: (of.ops.gather(table, rows), jax.random.key(7)), rows)
    (_, key), status = module.call(rows)
    assert status == of.OpStatus.OK and key == jax.random.key(7)


def test_shapes_computed_from_the_batch_size(s):
    x = s.placeholder("x", shape=(-1, 3, 4))
    shape = s.op("shape_of", x)
    batch, rows, columns = s.op("unstack", shape, iargs=(0,), count=3)
    first = s.op("strided_slice", shape, iargs=(0, 0, 0, 0, 1, 0, 1, 1))
    flat = s.op("reshape", x, s.op("stack", first, s.constant(-1, "i8"), iargs=(0,)))
    tall = s.op("reshape", x, s.op("stack", s.op("multiply", batch, rows), columns, iargs=(0,)))
    line = s.op("reshape", x, s.op("reduce_prod", shape))
    ones = s.op("fill", s.op("gather", shape, s.constant([0, 2], "i4")), 1.0)
    outputs = [flat, tall, line, ones]
    module = s.graph().export(outputs=outputs)
    for size in (1, 7):
        fed = np.arange(size * 12, dtype="f4").reshape(size, 3, 4)
        results, _ = module.call({"x": fed})
        for name in outputs:
            np.testing.assert_array_equal(results[name], run(s.graph(), name, x=fed), strict=True)
    capped = s.op("fill", s.op("minimum", shape, s.constant(5, "i8")), 1.0, name="capped")
    with pytest.raises(of.OpError, match=r"no formula in the batch size.* at capped"):
        s.graph().export(outputs=capped)


def test_64_bits_and_random_nodes(s):
    x = s.placeholder("x", "float64", (-1,))
    exact = s.op("add", x, s.constant(1e-12))
    noise = s.op("randomuniform", s.constant([4], "i8"), targs=(0.0, 1.0))
    graph, key = s.graph(), jax.random.key(3)
    module = graph.export(outputs=[exact, noise])
    with jax.enable_x64(True):
        results, _ = module.call({"x": np.ones(2)}, jax.random.key_data(key))
    assert np.asarray(results[exact]).tolist() == [1 + 1e-12] * 2
    np.testing.assert_array_equal(results[noise], graph.function([noise])({}, {}, key)[noise])


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_a_function(wrap):
    meta = of.ReduceMetaOp(of.step("add", 2.0), of.step("reduce_max", axis=1))
    function = wrap(lambda rows, table: meta(of.ops.gather(table, rows)))
    table, rows = np.arange(6, dtype="f4").reshape(3, 2), np.int32([2, 0, 0, 1])
    module = of.export(function, rows[:2], of.array(table), batch=[0, None], platforms="cpu")
    results, status = module.call(rows, table)
    assert (results.tolist(), status) == ([7, 3, 3, 5], 0)
    assert module.call(rows + 1, table)[1] != 0
    with pytest.raises(Exception, match="out of range"):  # the export's mode has left no trace
        jax.jit(function)(rows + 1, jnp.asarray(table)).block_until_ready()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: of.ops.deconv2d(x, jnp.ones((2, 2, 3, 2))),
        lambda x: of.ops.batch_to_space_nd(
            of.ops.space_to_batch_nd(x, [2], [[0, 0]]) + 1, [2], [[0, 0]]
        ),
        lambda x: of.ops.relu_bp(x - 9, x),
        lambda x: of.ops.match_condition(x, "greater_than", 9.0),
    ],
)
def test_ops_that_look_at_the_batch_size(function):
    x = jnp.arange(3 * 32.0).reshape(3, 2, 4, 4)
    np.testing.assert_array_equal(of.export(function, x[:1]).call(x)[0], function(x))


def test_check_under_the_functions_own_transformation():
    function = jax.vmap(lambda row, index: of.ops.gather(row, index))
    examples = np.ones((2, 3), "f4"), np.zeros(2, "i4")
    with pytest.raises(of.OpError, match="gather: its value check cannot reach"):
        of.export(function, *examples)
    with of.unchecked():
        assert of.export(function, *examples).call(*examples)[0].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": "distinct"}, "depends on its data.* at distinct"),
        ({"outputs": "printed"}, "JAX cannot export it"),
        ({"outputs": "loose"}, "'y': the graph says only that it is float32; feed an example"),
        ({"outputs": "fine", "batch": {"z": 0}}, "no needed placeholder 'z'"),
        ({"outputs": "fine", "batch": {"x": 1}, "feeds": {"x": [1.0]}}, "no batch axis 1"),
        ({"outputs": "fine", "platforms": ["gpu"]}, "platforms: expected some of cpu, cuda"),
    ],
)
def test_refusal_leaves_the_old_file(s, tmp_path, options, message):
    x = s.placeholder("x", shape=(-1,))
    s.op("unique", x, name="distinct", count=2)
    s.op("print_variable", x, name="printed")
    s.op("exp", s.placeholder("y"), name="loose")
    s.op("exp", x, name="fine")
    (path := tmp_path / "model.bin").write_text("old")
    with pytest.raises(of.OpError, match=message):
        s.graph().export(path, **options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
