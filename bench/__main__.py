"""Time opfuse beside its peers."""

import argparse
import json
import os
import platform
import random
from pathlib import Path

import jax

from bench import peers
from bench.timing import duration, race
from bench.workloads import chains, networks, programs
from opfuse.compiler.placement import default_device


def panic(scale):
    in_place = (work for work in chains.chains(scale) if "16M, in place" in work.name)
    steps = (work for work in networks.training(scale) if "batch 64" in work.name)
    return networks.under_panic((*in_place, *networks.models(scale), *steps))


SUITES = {
    "meta-ops": chains.meta_ops,
    "chains": chains.chains,
    "programs": programs.programs,
    "models": networks.models,
    "networks": networks.networks,
    "training": networks.training,
    "panic": panic,
}


def run(work, modules, rounds):
    kind = type(work).__name__.lower()
    # Programs write to their inputs, so all peers copy one drawing of them.
    shared = (work.inputs(),) if kind == "program" else ()
    print(f"\n{work.name}", flush=True)
    entrants = [module for module in modules if hasattr(module, kind)]
    contenders = [each for module in entrants for each in getattr(module, kind)(work, *shared)]
    race(contenders, rounds)
    for module in entrants:
        getattr(module, "release", lambda: None)()
    ours = next(each for each in contenders if each.name == "opfuse").seconds
    for each in contenders:
        first = f"first call {duration(each.first_seconds)}" if each.first_seconds else ""
        print(f"  {each.name:30}{duration(each.seconds):>10}{each.seconds / ours:8.2f}x   {first}")
    return {
        each.name: {"seconds": each.seconds, "first": each.first_seconds} for each in contenders
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--only", default="", help="run the workloads whose names hold this text")
    parser.add_argument("--peers", nargs="+", help="any of numpy, numexpr, jax, torch and nd4j")
    parser.add_argument("--rounds", type=int, default=7, help="turns that each contender takes")
    parser.add_argument("--seed", type=int, help="draw each size afresh, within 25%% of its name")
    parser.add_argument("--json", type=Path, help="write the figures here too")
    options = peers.parse_with_device(parser)
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    rng = random.Random(options.seed)

    def scale(size):
        return size if options.seed is None else round(size * rng.uniform(0.75, 1.25))

    print(f"JAX {jax.__version__}, {default_device().device_kind}, {platform.machine()}", end=", ")
    print(
        f"{os.cpu_count()} cores. Medians; ratios are to opfuse; a first call includes compiling."
    )
    modules, figures = peers.available(options.peers), {"device": default_device().device_kind}
    for suite in options.suites or SUITES:
        for work in SUITES[suite](scale):
            if options.only in work.name:
                figures.setdefault(suite, {})[work.name] = run(work, modules, options.rounds)
                if options.json:  # now, so that a run that is cut short leaves its figures
                    options.json.write_text(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
