"""Converts the shared TensorFlow examples to SameDiff files, in a cache outside the repository.

    python -m tests.nd4j.tf_corpus

Each case's folder gets `inputs.npz`, `expected.npz`, `model.fb` if it imported, and last of all
`status.json`. Cases that have a status are skipped, so an interrupted run can be resumed.
"""

import fcntl
import json
import os
import re
import tarfile
import tempfile
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

import ml_dtypes
import numpy as np

from .oracle import Nd4j, Nd4jCrash, Nd4jRefusal

ARCHIVE = Path(__file__).resolve().parents[3] / "shared" / "models" / "tf-examples.tar.xz"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "opfuse" / "tf-corpus"

# Each converts graphs that the other cannot.
_IMPORTERS = ("framework", "graph_mapper")
_STAGES = ("imported", "nd4j_runs", "matches_if_repaired", "nd4j_matches")
_RANDOM_CASE = re.compile(r"random_.*|.*dropout|multinomial")
_TOLERANCE = {"rtol": 1e-3, "atol": 1e-5}
_TOLERANCE_16_BIT = {"rtol": 1e-2, "atol": 1e-2}
_BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


@dataclass(frozen=True)
class Status:
    case: str
    importer: str | None = None
    imported: bool = False
    nd4j_runs: bool = False
    nd4j_matches: bool = False
    matches_if_repaired: bool = False  # With `run_graph(repair=True)`: the file itself is sound.
    reason: str | None = None


def case_folder(case: str) -> Path:
    """One level deep, whatever the depth of the case in the archive."""
    return CACHE / case.replace("/", "__")


def statuses() -> list[Status]:
    """The cases converted so far."""
    return [Status(**json.loads(path.read_text())) for path in sorted(CACHE.glob("*/status.json"))]


def mismatch(case: str, got, expected) -> str | None:
    """Why the results of a case differ from TensorFlow's, or None. Both are keyed by output."""
    for name, want in expected.items():
        if got.get(name) is None:
            return f"{name}: missing"
        if reason := _array_mismatch(case.partition("/")[0], np.asarray(got[name]), want):
            return f"{name}: {reason}"
    return None


def _array_mismatch(family: str, got: np.ndarray, want: np.ndarray) -> str | None:
    is_16_bit = got.dtype in (np.float16, _BFLOAT16)
    if got.dtype == _BFLOAT16:
        got = got.astype(np.float32)  # As the corpus stores it.
    if got.shape != want.shape:
        return f"shape {got.shape}, not {want.shape}"
    if got.dtype != want.dtype and not got.dtype.kind == want.dtype.kind == "U":
        return f"dtype {got.dtype}, not {want.dtype}"
    if _RANDOM_CASE.fullmatch(family):
        return None
    if family == "topk":
        got, want = np.sort(got), np.sort(want)
    if want.dtype.kind == "f":
        tolerance = _TOLERANCE_16_BIT if is_16_bit else _TOLERANCE
        same = np.isclose(got, want, equal_nan=True, **tolerance)
    else:
        same = got == want
    return None if same.all() else f"{np.count_nonzero(~same)} of {same.size} values differ"


def convert_all() -> list[Status]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock, tempfile.TemporaryDirectory() as unpacked:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with tarfile.open(ARCHIVE) as archive:
            archive.extractall(unpacked, filter="data")
        with Nd4j(threads=1) as nd4j:
            for graph in sorted(Path(unpacked).rglob("frozen_model.pb")):
                case = graph.parent.relative_to(unpacked).as_posix()
                if not (case_folder(case) / "status.json").exists():
                    _convert(nd4j, case, graph)
    return statuses()


def _convert(nd4j: Nd4j, case: str, graph: Path) -> None:
    folder = case_folder(case)
    folder.mkdir(exist_ok=True)
    for name in ("inputs.npz", "expected.npz"):
        (folder / name).write_bytes(graph.with_name(name).read_bytes())
    attempts = []
    for importer in _IMPORTERS:
        attempts.append(_attempt(nd4j, case, graph, importer))
        if attempts[-1].nd4j_matches:
            break
    best = max(attempts, key=_stages_passed)
    if best.imported:
        (folder / "model.fb").write_bytes(graph.with_name(f"{best.importer}.fb").read_bytes())
    (folder / "status.partial").write_text(json.dumps(asdict(best), indent=1))
    (folder / "status.partial").replace(folder / "status.json")


def _stages_passed(status: Status) -> int:
    return sum(getattr(status, stage) for stage in _STAGES)


def _attempt(nd4j: Nd4j, case: str, graph: Path, importer: str, retry=True) -> Status:
    model = graph.with_name(f"{importer}.fb")
    inputs = dict(np.load(graph.with_name("inputs.npz")))
    expected = dict(np.load(graph.with_name("expected.npz")))
    imported = False
    try:
        nd4j.import_tensorflow(graph, model, importer)
        imported = True
        reason = mismatch(case, nd4j.run_graph(model, inputs, expected), expected)
        sound = not reason or not mismatch(
            case, nd4j.run_graph(model, inputs, expected, repair=True), expected
        )
    except (Nd4jRefusal, Nd4jCrash) as failure:
        if retry and isinstance(failure, Nd4jCrash):
            # An earlier case may have damaged the heap: only a fresh JVM's crash counts.
            return _attempt(nd4j, case, graph, importer, retry=False)
        reason = str(failure).replace(f"{graph.parent}/", "")[:600]
        return Status(case, importer, imported, reason=reason)
    return Status(
        case,
        importer,
        True,
        nd4j_runs=True,
        nd4j_matches=not reason,
        matches_if_repaired=sound,
        reason=reason,
    )


def main() -> None:
    converted = convert_all()
    print(f"{len(converted)} cases in {CACHE}")
    for stage in _STAGES:
        importers = Counter(status.importer for status in converted if getattr(status, stage))
        print(f"{stage}: {importers.total()} {dict(importers)}")


if __name__ == "__main__":
    main()
