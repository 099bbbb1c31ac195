"""XLA's dumps of some Programs, in one folder with an index."""

import errno
import json
import os
import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opfuse.diagnostics.explain.records import ProgramReport


def write_dumps(folder: str | os.PathLike[str], programs: Sequence[ProgramReport]) -> None:
    """The folder gets all of them or none. No file is named after anything in a Program."""
    target = Path(folder).resolve()
    if target.exists() and any(target.iterdir()):
        cause = "it is not empty; dumps need a new or an empty folder"
        raise FileExistsError(errno.EEXIST, cause, os.fspath(folder))
    is_new = not target.exists()
    partial = target / f".{secrets.token_hex(8)}.partial"
    partial.mkdir(parents=True)
    try:
        index = [_dump(partial, n, program) for n, program in enumerate(programs, 1)]
        (partial / "index.json").write_text(json.dumps({"programs": index}, indent=1))
        for entry in list(partial.iterdir()):
            entry.rename(target / entry.name)
    except BaseException:
        shutil.rmtree(target if is_new else partial)
        raise
    partial.rmdir()


def _dump(root: Path, number: int, program: ProgramReport) -> dict[str, Any]:
    """Dump one Program, and return its entry in the index."""
    name, compilation = f"program-{number}", program.compilation
    passes = root / name / "xla"
    passes.mkdir(parents=True)
    compilation.dump(passes)
    entry: dict[str, Any] = {
        "number": number,
        "launches": program.launches,
        "ops": [{"name": op.name, "location": op.location} for op in program.ops],
    }
    for key, file, text in (
        ("program", "program.txt", program.text),
        ("stablehlo", "stablehlo.mlir", compilation.stablehlo),
        ("hlo", "optimized.hlo", compilation.hlo),
    ):
        (root / name / file).write_text(text, "utf-8", "backslashreplace")
        entry[key] = f"{name}/{file}"
    files = sorted(path for path in passes.rglob("*") if path.is_file())
    return entry | {"xla": [path.relative_to(root).as_posix() for path in files]}
