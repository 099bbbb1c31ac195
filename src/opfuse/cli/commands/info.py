"""Describe a model: what it takes and gives, its variables and its ops."""

import argparse
from collections import Counter
from collections.abc import Iterable

from opfuse.api.graph import require_supported
from opfuse.diagnostics.text import printable
from opfuse.formats.samediff_reader import read_model
from opfuse.graph.model import Kind, Model
from opfuse.graph.outputs import likely_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a SameDiff file")


def run(arguments: argparse.Namespace) -> None:
    model = read_model(arguments.model)
    weights = {name: model.arrays[name] for name in model.names(Kind.VARIABLE)}
    print(
        f"{arguments.model}: {len(model.nodes):,} nodes,",
        f"{sum(array.size for array in weights.values()):,} trainable parameters,",
        f"{len(model.names(Kind.CONSTANT)):,} constants",
    )
    _section("Placeholders", _declared(model, model.names(Kind.PLACEHOLDER)))
    _section("Outputs", _declared(model, likely_outputs(model)))
    _section("Losses", _declared(model, model.loss_variables))
    _section("Variables", {name: f"{x.dtype.name}{list(x.shape)}" for name, x in weights.items()})
    _section("Ops", dict(Counter(node.op_name for node in model.nodes).most_common()))
    _section("Training", _training(model))
    require_supported(model, arguments.model)


def _declared(model: Model, names: Iterable[str]) -> dict[str, str]:
    return {name: model.variables[name].describe() for name in names}


def _training(model: Model) -> dict[str, object]:
    if not (config := model.training_config):
        return {}
    updater = config.get("updater")
    java_class = str(updater.get("@class")) if isinstance(updater, dict) else "none"
    return {
        "updater": java_class.rpartition(".")[2],
        "updater state": "saved" if model.updater_state else "not saved",
        "iterations": config.get("iterationCount", 0),
        "epochs": config.get("epochCount", 0),
    }


def _section(title: str, rows: dict) -> None:
    if rows:
        width = max(map(len, rows))
        lines = (printable(f"  {key:{width}}  {text}") for key, text in rows.items())
        print(f"\n{title}", *lines, sep="\n")
