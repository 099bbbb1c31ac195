"""Who runs the workloads. Each module has a function for each kind that it can run, named as the
workload's class is, which yields contenders."""

import importlib
import importlib.util
import shutil

# By module, what it needs installed. The first is the reference for results.
_NEEDS = {
    "opfuse": "opfuse",
    "numpy": "numpy",
    "numexpr": "numexpr",
    "jax": "jax",
    "torch": "torch",
}


def available(wanted=None):
    """The modules of the peers that are installed. Those that are not are named."""
    missing = {name: need for name, need in _NEEDS.items() if not importlib.util.find_spec(need)}
    if not (shutil.which("java") and shutil.which("mvn")):
        missing["nd4j"] = "Java and Maven"
    modules = []
    for name in (*_NEEDS, "nd4j"):
        if wanted and name not in ("opfuse", *wanted):
            continue
        if name in missing:
            print(f"skipped: the peer {name}, which needs {missing[name]}")
        else:
            modules.append(importlib.import_module(f"bench.peers.{name}_peer"))
    return modules
