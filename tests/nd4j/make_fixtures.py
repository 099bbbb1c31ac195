"""Regenerates tests/fixtures from the recipes in the driver's `opfuse.fixtures` package.

python -m tests.nd4j.make_fixtures [NAME ...]
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np

from . import wire
from .oracle import Nd4j, Nd4jCrash, Nd4jRefusal

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"

_TOLERANCES = {
    "expected": {"rtol": 1e-4, "atol": 1e-5},
    "gradients": {"rtol": 1e-3, "atol": 1e-5},
    "trained": {"rtol": 1e-4, "atol": 1e-5},
}


def make_fixture(nd4j: Nd4j, name: str) -> None:
    folder = FIXTURES / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    model = folder / "model.fb"
    report = nd4j.request("write_fixture", name, name=name, save_to=str(model))
    inputs, expected = wire.decode_named(report["inputs"]), wire.decode_named(report["expected"])
    files = {"inputs": inputs, "expected": expected}
    if "gradients" in report:
        batches = [wire.decode_named(batch) for batch in report["batches"]]
        files |= {
            "gradient_inputs": inputs,
            "gradients": wire.decode_named(report["gradients"]),
            "train_inputs": {key: np.stack([batch[key] for batch in batches]) for key in inputs},
            "trained": wire.decode_named(report["trained"]),
        }
    for stem, arrays in files.items():
        np.savez(folder / f"{stem}.npz", **{key: _storable(arrays[key]) for key in sorted(arrays)})
    case = {
        "model": model.name,
        "source": "python -m tests.nd4j.make_fixtures",
        "inputs_from": "a seeded generator",
        "expected_by": "ND4J 1.0.0-M2.1, CPU backend, from the graph in memory",
        "outputs": sorted(expected),
        "tolerance": {stem: limits for stem, limits in _TOLERANCES.items() if stem in files},
        "ops": report["ops"],
        "bfloat16_stored_as_float32": sorted(
            key for key, array in (inputs | expected).items() if _is_bfloat16(array)
        ),
        "nd4j_reload_fault": _reload_fault(nd4j, model, inputs, expected),
    }
    (folder / "case.json").write_text(json.dumps(case, indent=1) + "\n")


def _is_bfloat16(array: np.ndarray) -> bool:
    return array.dtype == wire.DTYPES["BFLOAT16"]


def _storable(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32) if _is_bfloat16(array) else array


def _reload_fault(nd4j: Nd4j, model: Path, inputs: dict, expected: dict) -> str | None:
    """How ND4J goes wrong on its own file, if it does."""
    try:
        reloaded = nd4j.run_graph(model, inputs, expected)
    except Nd4jRefusal:
        return "raises an exception"
    except Nd4jCrash:
        return "crashes"
    wrong = sorted(key for key in expected if not np.array_equal(reloaded.get(key), expected[key]))
    return f"misses or changes {', '.join(wrong)}" if wrong else None


def main(names: list[str]) -> None:
    with Nd4j(threads=1) as nd4j:
        for name in names or nd4j.request("fixture_names"):
            make_fixture(nd4j, name)


if __name__ == "__main__":
    main(sys.argv[1:])
