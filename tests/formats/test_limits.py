"""The stated limits, tried on both sides in a process with capped memory and processor time."""

import io
import os
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import opfuse as of
from opfuse.formats import schema
from opfuse.formats.arrays import MAX_RANK
from opfuse.graph.model import Kind
from opfuse.graph.steps import MAX_NESTING
from tests.formats.crafted import constant, encode, flat_array, node, variable
from tests.graph.sketch import Sketch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it caps the process by Linux's")

# The cap on memory counts from what the process holds once JAX has started.
_CAPPED = """
import resource, sys, numpy as np, opfuse as of
np.asarray(of.ones(1) + 1)
held = int(open("/proc/self/status").read().partition("VmData:")[2].split()[0]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (held + (1 << 29),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
for path in sys.argv[1:]:
    try:
        if path.endswith(".fb"):
            graph = of.load(path)
            (result,) = graph.run(dict.fromkeys(graph.needs(), 200)).values()
        else:
            result = of.read_array(path)
        print(np.sum(np.asarray(result)))
    except of.FormatError as error:
        print("FormatError:", error)
"""
X = variable(1, "x", Kind.PLACEHOLDER)


@pytest.fixture
def outcomes(tmp_path):
    """For the bytes of each file, the sum of its result or the error."""

    def outcomes(suffix, *files):
        paths = [tmp_path / f"{number}{suffix}" for number in range(len(files))]
        for path, data in zip(paths, files, strict=True):
            path.write_bytes(data)
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-c", _CAPPED, *paths]
        return subprocess.check_output(command, env=environment, text=True).splitlines()

    return outcomes


def of_rank(rank):
    array = flat_array(np.float32([3])) | {"shape_info": [rank, *[1] * 2 * rank, 8192, 1, 99]}
    return encode([constant(1, "c", array), variable(2, "y")], [node(2, "neg", 1)])


def chain(length):
    numbers = range(2, length + 2)
    variables = [X, *(variable(n, f"v{n}") for n in numbers)]
    return encode(variables, [node(n, "identity", n - 1) for n in numbers])


def nested_branches(s, depth, value):
    """Each level takes 1 from a positive value."""
    untaken = []
    for _ in range(depth):
        skipped, taken = s.switch(value, s.op("greater", value, 0.0))
        untaken.append(skipped)
        value = s.op("add", taken, -1.0)
    for skipped in reversed(untaken):
        value = s.logic("merge", value, skipped)


def nested_loops(s, depth, value):
    """Loops that never run, since the value is not negative."""
    levels = []
    for level in range(depth):
        merged = s.logic("merge", s.logic("enter", value, sargs=(f"f{level}",)), f"next{level}")
        leaving, value = s.switch(merged, s.op("less", merged, s.op("neg", merged)))
        levels.append((f"next{level}", leaving))
    for name, leaving in reversed(levels):
        s.logic("next_iteration", value, name=name)
        value = s.logic("exit", leaving)


def test_rank_and_node_count(outcomes):
    too_many = encode([X], [node(2, "neg", 1)] * (schema.MAX_NODES + 1))
    got = outcomes(".fb", of_rank(MAX_RANK), chain(5000), of_rank(MAX_RANK + 1), too_many)
    assert got[:2] == ["-3.0", "200.0"]
    assert "rank 33; the limit is 32" in got[2]
    assert "1,000,001 nodes; the limit is 1,000,000" in got[3]


@pytest.mark.sweep
@pytest.mark.parametrize(("nest", "result"), [(nested_branches, "100.0"), (nested_loops, "200.0")])
def test_nesting(nest, result, outcomes, tmp_path):
    def saved(depth):
        s = Sketch()
        nest(s, depth, s.placeholder("x"))
        s.graph().save(tmp_path / "saved")
        return (tmp_path / "saved").read_bytes()

    within, *beyond = outcomes(".fb", *map(saved, (MAX_NESTING, MAX_NESTING + 1, 1000)))
    assert within == result
    assert ["more than 100 deep" in outcome for outcome in beyond] == [True, True]


def test_sizes_that_an_array_file_cannot_back(outcomes):
    def npy(count):
        file = io.BytesIO()
        header = {"descr": "<f4", "fortran_order": False, "shape": (count,)}
        np.lib.format.write_array_header_1_0(file, header)
        return file.getvalue() + bytes(16)

    def npz(member, stated=None):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("x.npy", member)
        data = bytearray(file.getvalue())
        if stated:  # the member's two sizes in the central directory
            struct.pack_into("<II", data, data.rindex(b"PK\x01\x02") + 20, stated, stated)
        return data

    lies = npy(5), npy(2**26), npy(2**50), npz(npy(2**26)), npz(npy(2**29), 2**31), npz(npy(3))
    sound, *refused = outcomes(".npz", npz(npy(4)), *lies)
    assert sound == "0.0"
    assert ["cannot be read as arrays" in outcome for outcome in refused] == [True] * len(lies)


def test_what_could_not_be_loaded_is_not_saved(monkeypatch, tmp_path):
    monkeypatch.setattr(schema, "MAX_NODES", 2)
    long, deep = of.Graph(), of.Graph()
    abs(-abs(long.placeholder("x", ())))
    deep.placeholder("x", (1,) * 33)
    for graph, message in ((long, "3 nodes; the limit is 2"), (deep, "'x' has rank 33")):
        with pytest.raises(of.FormatError, match=message):
            graph.save(tmp_path / "model.fb")
