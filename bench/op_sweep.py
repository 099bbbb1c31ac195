"""Time every op on its test record's typical call, beside real ND4J and the NumPy reference."""

import argparse
import json
import math
import random
import statistics
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import opfuse as of
from bench import peers
from tests.nd4j.oracle import Nd4jCrash, Nd4jRefusal
from tests.records import RECORDS
from tests.support.differences import DIFFERENCES
from tests.support.records import DIFFERENCED, Draw
from tests.support.tolerances import assert_close

SIZES = {"small": 256, "medium": 1 << 15, "large": 1 << 20}


def sized_sample(record, dtype, elements, index):
    """The record's sample, with its free size chosen to give about this many elements."""

    def largest(n):
        return max((x.size for x in record.samples(Draw(dtype, n))[index].inputs), default=0)

    if largest(8) <= largest(4):
        return None
    power = max(1, round(math.log2(largest(8) / largest(4))))
    return record.samples(Draw(dtype, max(1, round(8 * (elements / largest(8)) ** (1 / power)))))[
        index
    ]


def seconds_per_call(run):
    times, start = [], time.perf_counter()
    while len(times) < 2 or time.perf_counter() - start < 0.03:
        before = time.perf_counter()
        run()
        times.append(time.perf_counter() - before)
    return statistics.median_low(times)


def time_op(record, sample, oracle):
    """Seconds per call, by contender. A peer whose result differs is left out."""
    inputs = [of.array(x) for x in sample.inputs]
    call = replace(sample, inputs=inputs).arguments

    def ours():
        results = of.execute(record.name, *call)
        of.sync()
        return results

    results = [np.array(result) for result in ours()]

    def agrees(theirs):
        try:
            for mine, other in zip(results if record.reference else (), theirs, strict=False):
                assert_close(mine, other, 1e-3)
        except AssertionError:
            return False
        return True

    ours()
    times = {"opfuse": seconds_per_call(ours)}
    if record.reference and record.name not in DIFFERENCED and agrees(record.expected(sample)):
        named = record.named(sample)
        times["NumPy"] = seconds_per_call(lambda: record.evaluate(named))
    dtype = sample.inputs[0].dtype.name
    differs = sample.nd4j_differs or any(
        d.covers(record.name, dtype, "declarable") for d in DIFFERENCES
    )
    if oracle and record.op.declarable and not differs:
        try:
            with oracle.time_op(record.name, *sample.arguments[:5], warm_up=0.01) as timer:
                if agrees(timer.result):
                    times["ND4J"] = timer.sample(max(1, timer.calls // 2))
        except (Nd4jRefusal, Nd4jCrash):
            pass
    return times


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.op_sweep", description=__doc__)
    parser.add_argument("ops", nargs="*", default=sorted(RECORDS))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["large"])
    parser.add_argument("--dtypes", nargs="+", default=["float32"])
    parser.add_argument("--all-forms", action="store_true", help="each axis and data format")
    parser.add_argument("--seed", type=int, default=0, help="draws the sizes, within 25%% of each")
    parser.add_argument("--json", type=Path)
    options = peers.parse_with_device(parser)
    rng, rows = random.Random(options.seed), {}
    nd4j = peers.available(["nd4j"])[1:]
    oracle = nd4j[0].builds()["ND4J"] if nd4j else None
    for record in map(RECORDS.get, options.ops):
        for dtype in set(options.dtypes).intersection(record.dtypes):
            for index in range(len(record.samples(Draw(dtype))) if options.all_forms else 1):
                for size in options.sizes:
                    sample = sized_sample(record, dtype, SIZES[size] * rng.uniform(1, 1.25), index)
                    if sample:
                        rows[f"{record.name} #{index} {dtype} {size}"] = time_op(
                            record, sample, oracle
                        )
    report(rows)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))


def report(rows):
    def speed_up(times):
        return min(t for name, t in times.items() if name != "opfuse") / times["opfuse"]

    compared = {label: times for label, times in rows.items() if len(times) > 1}
    for label, times in sorted(compared.items(), key=lambda row: speed_up(row[1])):
        listed = ", ".join(f"{name} {seconds * 1e6:.0f} us" for name, seconds in times.items())
        print(f"{speed_up(times):8.2f}x  {label:52}{listed}")
    for peer in ("ND4J", "NumPy"):
        if ratios := [times[peer] / times["opfuse"] for times in rows.values() if peer in times]:
            print(
                f"{statistics.geometric_mean(ratios):.2f}x {peer}, geometric mean of {len(ratios)}"
            )


if __name__ == "__main__":
    main()
