"""Builds the Java driver with Maven, once for each state of its sources."""

import fcntl
import hashlib
import os
import subprocess
from pathlib import Path

PROJECT = Path(__file__).parent / "driver"

# The published Linux builds of libnd4j, least capable first, and the CPU flag that each needs.
BINARIES = {
    "generic": None,
    "avx2": "avx2",
    "avx512": "avx512vl",
    "onednn-avx2": "avx2",
    "onednn-avx512": "avx512vl",
}


def runnable_binaries() -> list[str]:
    """The builds that this CPU can run."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    return [name for name, flag in BINARIES.items() if flag is None or flag in flags]


def driver_classpath(binaries: str) -> str:
    """The classpath of an up-to-date driver on the given build of libnd4j."""
    if binaries not in BINARIES:
        raise ValueError(f"binaries must be one of {list(BINARIES)}, not {binaries!r}")
    # A folder for each digest, so that a rebuild never changes classes under a running JVM.
    folder = PROJECT / "target" / f"{binaries}-{_source_digest()}"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _is_built(folder):
            _run_maven(folder, binaries)
        return os.pathsep.join([str(folder / "classes"), *_jars(folder)])


def _source_digest() -> str:
    sources = [PROJECT / "pom.xml", *sorted((PROJECT / "src").rglob("*.java"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def _jars(folder: Path) -> list[str]:
    return (folder / "classpath.txt").read_text().strip().split(os.pathsep)


def _is_built(folder: Path) -> bool:
    # Maven writes the classpath last, and only after the sources have compiled.
    return (folder / "classpath.txt").exists() and all(map(os.path.exists, _jars(folder)))


def _run_maven(folder: Path, binaries: str) -> None:
    classifier = "linux-x86_64" if binaries == "generic" else f"linux-x86_64-{binaries}"
    command = ["mvn", "--batch-mode", "--quiet", "compile", "dependency:build-classpath"]
    command += [f"-Dnd4j.classifier={classifier}", f"-Ddriver.directory={folder.resolve()}"]
    maven = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, check=False)
    if maven.returncode != 0:
        raise RuntimeError(f"Maven could not build the ND4J driver:\n{maven.stdout}{maven.stderr}")
