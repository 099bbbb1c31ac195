"""Draw the op sweep's figures, from the file that its --json wrote."""

import argparse
import json
import statistics
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import FuncFormatter, PercentFormatter

from bench.op_sweep import speed_ups_by_peer

COLOURS = {"ND4J": "#0072b2", "PyTorch": "#d55e00", "the fastest peer": "#222222"}


def draw(rows, path):
    figure, axes = plt.subplots(figsize=(7.5, 3.8), layout="constrained")
    for peer, ratios in speed_ups_by_peer(rows).items():
        label = (
            f"{peer}: {len(ratios)} calls, geometric mean {statistics.geometric_mean(ratios):.1f}x"
        )
        axes.plot(np.linspace(0, 1, len(ratios)), sorted(ratios), color=COLOURS[peer], label=label)
    axes.axhline(1, color="grey", linewidth=0.8)
    axes.set(yscale="log", ylim=(1 / 30, 300), xlim=(0, 1), ylabel="Times faster than")
    axes.set(xlabel="Calls, from worst to best", title="Single ops on a million elements or more")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m bench.plot", description=__doc__)
    parser.add_argument("figures", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    draw(json.loads(options.figures.read_text()), options.picture)
