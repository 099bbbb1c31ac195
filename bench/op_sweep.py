"""Time every op on its test record's calls, beside ND4J, NumPy or SciPy, and PyTorch."""

import argparse
import importlib.util
import itertools
import json
import random
import signal
import statistics
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np

import opfuse as of
from bench import peers
from bench.timing import settle
from bench.workloads.op_calls import sized_call
from opfuse_lowering import registry
from tests.nd4j.oracle import Nd4jCrash, Nd4jRefusal, legacy_step
from tests.records import RECORDS
from tests.support.differences import DIFFERENCES
from tests.support.records import DIFFERENCED, Draw
from tests.support.tolerances import assert_close

SIZES = {"small": 256, "medium": 1 << 15, "large": 1 << 20}
_SAMPLE_SECONDS = 0.02
_REFERENCE_SECONDS = 0.3  # some references are Python loops, and no rivals
_LEGACY_FAMILIES = ("transform", "pairwise_transform", "reduce_same", "reduce_float")


def seconds_per_call(run):
    """The median of the later half, since the first calls find cold caches and sleeping threads."""
    times, start = [], time.perf_counter()
    while len(times) < 2 or time.perf_counter() - start < _SAMPLE_SECONDS:
        before = time.perf_counter()
        run()
        times.append(time.perf_counter() - before)
    return statistics.median_low(times[len(times) // 2 :])


@contextmanager
def time_limit(seconds):
    def expire(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def numpy_form(record, sample):
    if not record.reference or record.name in DIFFERENCED:
        return None
    reference = record.bound(record.named(sample))

    def owned(x):
        """A view is not the op's result, which must outlive a write to the input."""
        is_view = isinstance(x, np.ndarray) and any(
            np.may_share_memory(x, y) for y in sample.inputs
        )
        return x.copy() if is_view else x

    # A reference may also be written for its record's fixed sizes.
    with (
        suppress(TimeoutError, ValueError, IndexError, MemoryError),
        time_limit(_REFERENCE_SECONDS),
    ):
        results = jax.tree.leaves(reference())
        if all(owned(x) is x for x in results):
            return reference
        return lambda: jax.tree.map(owned, reference())
    return None


def torch_form(record, sample):
    import torch

    from bench.peers.torch_ops import FORMS

    if record.name not in FORMS:
        return None
    named = {
        name: jax.tree.map(lambda x: torch.tensor(x) if isinstance(x, np.ndarray) else x, value)
        for name, value in record.named(sample).items()
    }
    form = replace(record, reference=FORMS[record.name]).bound(named)
    with suppress(RuntimeError, TypeError, IndexError, ValueError):  # a form that it does not have
        form()
        return form
    return None


def nd4j_timer(record, sample, oracle):
    dtype = sample.inputs[0].dtype.name
    if sample.nd4j_differs or any(d.covers(record.name, dtype, "declarable") for d in DIFFERENCES):
        return None
    if record.op.declarable:
        return oracle.time_op(record.name, *sample.arguments[:5], warm_up=0.01)
    for place, form in registry.legacy_forms().items():
        if form.base is record.op and place.family.startswith(_LEGACY_FAMILIES):
            x, y, *_ = *sample.inputs, None
            options = {"dimensions": sample.iargs or None, "extra": sample.targs}
            step = legacy_step(place.family, place.number, y, **options)
            return oracle.time_chain(x, [step], warm_up=0.01)
    return None


def time_op(record, sample, forms, oracle):
    """Seconds per call, by contender. A peer whose result differs is left out."""
    call = replace(sample, inputs=[of.array(x) for x in sample.inputs]).arguments

    def ours():
        results = of.execute(record.name, *call)
        of.sync()
        return results

    results = [np.array(result) for result in ours()]

    def agrees(theirs):
        pairs = zip(results if record.reference else (), jax.tree.leaves(theirs), strict=False)
        try:
            for mine, other in pairs:
                assert_close(mine, np.asarray(other), 1e-3)
        except AssertionError:
            return False
        return True

    ours()
    times = {"opfuse": seconds_per_call(ours)}
    for name, form_of in forms.items():
        if (form := form_of(record, sample)) and agrees(form()):
            times[name] = seconds_per_call(form)
        if form and name == "PyTorch":
            settle()
    with suppress(Nd4jRefusal, Nd4jCrash, ValueError):
        if timer := oracle and nd4j_timer(record, sample, oracle):
            with timer:
                if agrees(timer.result):
                    times["ND4J"] = timer.sample(max(1, timer.calls // 4))
    return times


def calls(options):
    """For each op, dtype, size and form, one call: wide or tall, as the seed and the op allow."""
    rng = random.Random(options.seed)
    for name, dtype, size in itertools.product(options.ops, options.dtypes, options.sizes):
        record = RECORDS[name]
        if record.op.shape_only and size != "small" and not record.op.elementwise:
            continue  # its work does not grow with its input
        if dtype == "float32" and dtype not in record.dtypes:
            dtype = record.dtypes[0]
        count = len(record.samples(Draw(dtype))) if dtype in record.dtypes else 0
        for index in range(count if options.all_forms else min(count, 1)):
            elements = SIZES[size] * rng.uniform(1.05, 1.3)
            shapes = rng.sample(options.shapes, len(options.shapes))
            samples = (sized_call(record, dtype, elements, form, index) for form in shapes)
            if sample := next(filter(None, samples), None):
                shape = max((x.shape for x in sample.inputs), key=np.prod)
                yield f"{name} #{index} {dtype}{list(shape)}", record, sample


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.op_sweep", description=__doc__)
    parser.add_argument("ops", nargs="*", default=sorted(RECORDS.keys() - {"print_variable"}))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["large"])
    parser.add_argument("--shapes", nargs="+", choices=["wide", "tall"], default=["wide", "tall"])
    parser.add_argument("--dtypes", nargs="+", default=["float32"])
    parser.add_argument("--all-forms", action="store_true", help="each axis and data format")
    parser.add_argument("--seed", type=int, default=0, help="draws the sizes")
    parser.add_argument("--json", type=Path)
    options = peers.parse_with_device(parser)
    forms = {"NumPy": numpy_form}
    if importlib.util.find_spec("torch"):
        forms["PyTorch"] = torch_form
    nd4j = peers.available(["nd4j"])[1:]
    oracle, rows = nd4j[0].for_single_ops() if nd4j else None, {}
    with np.errstate(all="ignore"):
        for label, record, sample in calls(options):
            rows[label] = time_op(record, sample, forms, oracle)
            if options.json:  # now, so that a run that is cut short leaves its figures
                options.json.write_text(json.dumps(rows, indent=1))
    report(rows)


def speed_ups(rows):
    """By label, how many times faster than its fastest peer each call is. The worst come first."""
    ratios = {
        label: min(t for name, t in times.items() if name != "opfuse") / times["opfuse"]
        for label, times in rows.items()
        if len(times) > 1
    }
    return dict(sorted(ratios.items(), key=lambda item: item[1]))


def speed_ups_by_peer(rows):
    against = {
        peer: [times[peer] / times["opfuse"] for times in rows.values() if peer in times]
        for peer in ("ND4J", "PyTorch")
    }
    against["the fastest peer"] = list(speed_ups(rows).values())
    return {peer: ratios for peer, ratios in against.items() if ratios}


def report(rows):
    for label, ratio in speed_ups(rows).items():
        listed = ", ".join(f"{name} {s * 1e6:.0f} us" for name, s in rows[label].items())
        print(f"{ratio:8.2f}x  {label:58}{listed}")
    for peer, ratios in speed_ups_by_peer(rows).items():
        mean, lost = statistics.geometric_mean(ratios), sum(ratio < 0.5 for ratio in ratios)
        print(f"{mean:.2f}x {peer}, geometric mean of {len(ratios)}; over 2x slower in {lost}")


if __name__ == "__main__":
    main()
