"""Reading SameDiff files, sound and otherwise."""

import gzip
import io
import os
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opfuse as of
from opfuse.formats.samediff_reader import parse_model
from opfuse.graph.model import Kind, Property
from tests.formats.crafted import constant, encode, flat_array, node, variable
from tests.support.models import FIXTURE_CASES, with_ops_renamed

X = variable(1, "x", Kind.PLACEHOLDER)
ONES = flat_array(np.ones(4, np.float32))


@pytest.fixture
def load(tmp_path):
    def load(data):
        (tmp_path / "model.fb").write_bytes(data)
        return of.load(tmp_path / "model.fb")

    return load


def test_the_model_holds_the_training_state():
    model = FIXTURE_CASES["resume_adam"].load().model
    assert model.loss_variables == ["loss"]
    assert model.training_config["updater"]["@class"].endswith("Adam")
    for name in model.names(Kind.VARIABLE):
        state = model.updater_state[name]
        assert state.keys() == {"M", "V"}
        assert state["V"].shape == model.arrays[name].shape
        assert state["V"].max() > 0


def test_the_model_holds_properties():
    kept = FIXTURE_CASES["legacy_distances"].load().model.nodes[-1]
    assert kept.properties["keepDims"] == Property("bools", (True,))
    assert_array_equal(kept.value_of("dimensionz"), [1])


def test_old_and_new_layouts_of_arrays():
    def strings(buffer):
        info = [1, 2, 1, 1 << 20, 1, 99]
        return {"shape_info": info, "buffer": np.frombuffer(buffer, np.int8), "dtype": 50}

    text = "aéb".encode()
    variables = [
        constant(1, "little", flat_array([1.5, 2.5])),
        constant(2, "old", strings(np.array([2, 0, 3, 4], ">i8").tobytes() + text)),
        constant(3, "new", strings(np.array([0, 3, 4], "<i8").tobytes() + text)),
        constant(4, "empty", {"shape_info": [0, 8, 1, 99], "dtype": 5}) | {"dtype": 9},
    ]
    arrays = parse_model(encode(variables), "file").arrays
    assert_array_equal(arrays["little"], [1.5, 2.5])
    assert arrays["old"].tolist() == arrays["new"].tolist() == ["aé", "b"]
    assert (arrays["empty"].shape, arrays["empty"].dtype) == ((0,), np.int32)


def test_a_placeholder_may_carry_a_default(load):
    graph = load(encode([X | {"array": ONES}, variable(2, "y")], [node(2, "neg", 1)]))
    assert_array_equal(graph.run()["y"], -np.ones(4))
    assert_array_equal(graph.run({"x": [2]})["y"], [-2])


def test_all_unsupported_ops_are_named_at_once(load):
    with pytest.raises(of.FormatError, match=r"have: invoke \(it calls a sub.*; mystery, at"):
        load(with_ops_renamed(FIXTURE_CASES["dense"], softmax="mystery", matmul="invoke"))


def zipped(*names):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name in names:
            archive.writestr(name, "")
    return data.getvalue()


FOREIGN = {
    "empty": b"",
    "DL4J network": zipped("configuration.json", "coefficients.bin"),
    "SDZ archive": zipped("model.shard0-of-2.sdnb"),
    ".npz archive": zipped("x.npy"),
    "PyTorch checkpoint": zipped("archive/data.pkl"),
    "a zip archive": zipped("notes.txt"),
    "with a model in it": zipped("net/model.fb", "net/x.npy", "__MACOSX/net/._model.fb"),
    "damaged zip": zipped("x.npy")[:40],
    "SDNB container": b"SDNB\0\0\0\1" + bytes(40),
    "ONNX": b"\x08\x07\x12\x07pytorch\x1a\x032.1",
    "TensorFlow graph": b"\x0a\x33\x0a\x05input\x12\x0bPlaceholder",
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(8),
    "gzip": gzip.compress(b"model"),
    "pickle": pickle.dumps({"w": [1]}),
    "JSON": b'{"layers": []}\n',
    "be text": b"a,b\n1,2\n",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n",
    "one array from Nd4j.write": b"\0\x10MIXED_DATA_TYPES" + bytes(20),
    "DataSet": b"\x07\0\x10MIXED_DATA_TYPES" + bytes(20),
    "neither variables nor nodes": bytes(64),
}


@pytest.mark.parametrize("seeming", FOREIGN)
def test_a_foreign_file_is_named_for_what_it_is(load, seeming):
    with pytest.raises(of.FormatError, match=seeming):
        load(FOREIGN[seeming])


def with_shape(*shape):
    info = [len(shape), *shape, *shape, 8192, 1, 99]
    return encode([constant(1, "c", ONES | {"shape_info": info})])


BIG = flat_array(np.ones(1000, np.float32))
DAMAGED = {
    "cycle through": encode(
        [variable(2, "a"), variable(3, "b")], [node(2, "neg", 3), node(3, "neg", 2)]
    ),
    "id 9:0, which no variable has": encode([variable(2, "a")], [node(2, "neg", 9)]),
    "which no node computes": encode([variable(1, "x"), variable(2, "a")], [node(2, "neg", 1)]),
    "has another source": encode([X], [node(1, "neg", 1)]),
    "missing or repeated": encode([X, variable(2, "x")]),
    "two variables have the id": encode([X, variable(1, "y")]),
    "'w' has no value": encode([variable(1, "w", Kind.VARIABLE)]),
    "has only 16 bytes": with_shape(2**18, 2**18),
    "impossible shape": with_shape(0, 2**62),
    "rank 33; the limit is 32": with_shape(*[1] * 33),
    "dtype code 15": encode([constant(1, "c", ONES | {"dtype": 15})]),
    "more data than the file holds": encode([constant(n, f"c{n}", BIG) for n in range(9)]),
    "not JSON": encode([X], training_config="[" * 100_000),
    "names 'loss'": encode([X], loss_variables=["loss"]),
    "77 is no op type": encode([X, variable(2, "y")], [node(2, "neg", 1, op_type=77)]),
}


@pytest.mark.parametrize("fault", DAMAGED)
def test_a_damaged_file_is_refused_with_its_fault(load, fault):
    with pytest.raises(of.FormatError, match=fault):
        load(DAMAGED[fault])


def test_a_truncated_file_is_refused():
    data = FIXTURE_CASES["dense"].path.read_bytes()
    for length in range(0, len(data) - 8, 97):
        with pytest.raises(of.FormatError):
            parse_model(data[:length], "file")


def test_a_file_of_ten_thousand_nodes_loads(load):
    numbers = range(2, 10_002)
    variables = [X, *(variable(n, f"v{n}") for n in numbers)]
    graph = load(encode(variables, [node(n, "identity", n - 1) for n in reversed(numbers)]))
    assert_array_equal(graph.run({"x": [3]})["v10001"], [3])


_PEAK = """
import sys, numpy as np, opfuse as of
np.asarray(of.load(sys.argv[1]).run({"x": np.ones((1, 4096), "f")})["v19"])
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


@pytest.mark.sweep
@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
def test_large_weights_peak_under_two_and_a_half_times_their_size(tmp_path):
    weights = flat_array(np.zeros((4096, 4096), np.float32), byte_order=1)
    layers = range(12, 20)
    variables = [variable(11, "x", Kind.PLACEHOLDER), *(variable(n, f"v{n}") for n in layers)]
    variables += [constant(-n, f"w{n}", weights | {"buffer": weights["buffer"][:]}) for n in layers]
    path = tmp_path / "large.fb"
    path.write_bytes(encode(variables, [node(n, "matmul", n - 1, -n) for n in layers]))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    peak = subprocess.check_output([sys.executable, "-c", _PEAK, path], env=environment)
    size = path.stat().st_size
    path.unlink()
    assert size > 500e6
    assert int(peak) * 1024 < 2.5 * size
