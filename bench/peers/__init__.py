"""Who runs the workloads. Each module has a function for each kind that it can run, named as the
workload's class is, which yields contenders."""

import importlib
import importlib.util
import shutil

import jax

import opfuse as of
from opfuse.compiler.placement import default_device, find_device

# By module, what it needs installed. The first is the reference for results.
_NEEDS = {
    "opfuse": "opfuse",
    "numpy": "numpy",
    "numexpr": "numexpr",
    "jax": "jax",
    "torch": "torch",
}
# Those that can run on each accelerator. All run on the CPU.
_ON_ACCELERATOR = {"gpu": ("opfuse", "jax", "torch"), "tpu": ("opfuse", "jax")}


def parse_with_device(parser):
    """The options, with one more: the device that every peer is to run on."""
    parser.add_argument("--device", help="such as cpu, cuda:1 or tpu; JAX's default otherwise")
    options = parser.parse_args()
    if options.device:
        try:
            jax.config.update("jax_default_device", find_device(options.device))
        except of.OpError as error:
            parser.error(error.cause)
    return options


def available(wanted=None):
    """The modules of the peers that are installed. Those that are not are named."""
    missing = {name: need for name, need in _NEEDS.items() if not importlib.util.find_spec(need)}
    if not (shutil.which("java") and shutil.which("mvn")):
        missing["nd4j"] = "Java and Maven"
    if able := _ON_ACCELERATOR.get(default_device().platform):
        missing |= {name: "a CPU" for name in (*_NEEDS, "nd4j") if name not in able}
    modules = []
    for name in (*_NEEDS, "nd4j"):
        if wanted and name not in ("opfuse", *wanted):
            continue
        if name in missing:
            print(f"skipped: the peer {name}, which needs {missing[name]}")
        else:
            modules.append(importlib.import_module(f"bench.peers.{name}_peer"))
    return modules
