"""Tensor arrays in a graph. ND4J changes a list in place; here each change gives a new list."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opfuse.graph.stager import NeedsHost, Stager
from opfuse.graph.steps import Name, Operation, Route, Step
from opfuse.graph.symbols import Operand, Symbol
from opfuse_lowering import Arguments, OpError
from opfuse_lowering.list_layout import OUTGROWN, is_blank

# By op, how many inputs it has before its flow value: the handle, and its operands.
_READERS = {"size_list": 1, "stack_list": 1, "read_list": 2, "gather_list": 2, "pick_list": 2}
_WRITERS = {"write_list": 3, "scatter_list": 3, "split_list": 3, "delete_list": 2}
_WIDTHS = _READERS | _WRITERS | {"clone_list": 1}
_SOURCES = ("create_list", "clone_list", "unstack_list")

WHOLE_LIST = [-1]  # as indices, how Java stacks and unstacks


def takes_list(step: Step) -> bool:
    return isinstance(step, Operation) and step.op.name in _WIDTHS and bool(step.reads)


def makes_list(step: Step) -> bool:
    return isinstance(step, Operation) and step.op.name in _SOURCES


def has_outgrown(error: OpError) -> bool:
    """Whether the error only says that a list in a Program was too short."""
    return error.cause.startswith(OUTGROWN)


def thread_lists(steps: Sequence[Step]) -> list[Step]:
    """`steps`, with each list op reading the latest list in place of the handle.

    That is the list that its flow value or a control dependency stands for. Java lets any variable
    serve as a flow value, or none, and then means the list as the nodes before left it.
    """
    roots = _roots(steps)
    newer: dict[Name, Name] = {}
    ages: dict[Name, int] = {}
    threaded = list(steps)
    for position, step in enumerate(steps):
        if not (isinstance(step, Operation) and takes_list(step)):
            continue
        handle, width = step.reads[0], _WIDTHS[step.op.name]
        awaited = (*step.reads[width:], *step.after)
        flows = [name for name in awaited if name in roots and roots[name] == roots.get(handle)]
        latest = max(flows, key=lambda name: ages.get(name, -1), default=handle)
        while latest in newer and (step.op.name in _WRITERS or not flows):
            latest = newer[latest]
        if step.op.name in _WRITERS and latest != step.writes[0] and step.writes[0] not in newer:
            newer[latest], ages[step.writes[0]] = step.writes[0], position
        threaded[position] = replace(step, reads=(latest, *step.reads[1:width]), after=awaited)
    return threaded


def _roots(steps: Sequence[Step]) -> dict[Name, Step]:
    """For each handle and flow value, the step that made its list."""
    heirs: dict[Name, list[Name]] = defaultdict(list)
    stack: list[tuple[Name, Step]] = []
    for step in steps:
        if isinstance(step, Route):
            for name in step.reads:
                heirs[name] += step.writes
        elif makes_list(step):
            stack += [(name, step) for name in step.writes]
        elif isinstance(step, Operation) and step.op.name in _WRITERS and step.reads:
            heirs[step.reads[0]] += step.writes
    roots: dict[Name, Step] = {}
    while stack:
        name, root = stack.pop()
        if name not in roots:
            roots[name] = root
            stack += [(heir, root) for heir in heirs[name]]
    return roots


def list_arguments(step: Operation, inputs: Sequence[Any]) -> dict[str, Any]:
    return step.op.decode(Arguments(inputs, step.node.iargs))


def write_position(index: int, length: int) -> int:
    """Java appends at index -1."""
    return index + length + 1 if index < 0 else index


def stage_list_op(stager: Stager, step: Operation, operands: Sequence[Operand]) -> list[Symbol]:
    """Raises `NeedsHost` if one array of a fixed length cannot hold the list."""
    named, name = list_arguments(step, operands), step.op.name
    items: Any = named.get("items")
    if name == "create_list":
        named = {"size": (*operands, 0)[0]}  # an import's integer argument is not the size
    elif name == "gather_list":
        if is_blank(items) and named["indices"].size == 0:  # as after a loop of no passes
            dtype = stager.model.variables[step.node.outputs[0]].dtype
            return [
                stager.zeros(items.symbol.type._replace(shape=(0,), dtype=dtype), step.location)
            ]
        if not is_blank(items) and _known(stager, named["indices"], size=1) == WHOLE_LIST:
            return [items.symbol]
    elif name == "write_list":
        _require_uniform(items, named["value"].shape, named["value"].dtype)
        if places := _places(stager, items, named["index"]):
            index = write_position(places[0], items.shape[0])
            named |= {"index": index, "length": index + 1}
    elif name == "scatter_list":
        value = named["value"]
        _require_uniform(items, value.shape[1:], value.dtype)
        places = _places(stager, items, named["indices"])
        if places == WHOLE_LIST and value.shape:
            places = list(range(value.shape[0]))
            named["indices"] = np.array(places, np.int64)
        named["length"] = max(places or (), default=-1) + 1
    elif name == "split_list":
        sizes, value = set(np.asarray(named["sizes"]).ravel().tolist()), named["value"]
        if len(sizes) != 1:
            raise NeedsHost("the elements of its list differ in shape")
        _require_uniform(items, (*sizes, *value.shape[1:]), value.dtype)
    return stager.apply(step.op, named, step.location)


def _require_uniform(items: Operand, shape: tuple[int, ...], dtype: np.dtype) -> None:
    if not is_blank(items) and (items.shape[1:], items.dtype) != (shape, dtype):
        raise NeedsHost("the elements of its list differ in shape or dtype")


def _places(stager: Stager, items: Operand, indices: Operand) -> list[int] | None:
    """Where a write goes, if that is known. If not, the list must be long enough already."""
    places = _known(stager, indices)
    if places is None and (stager.lists_grow or items.shape[:1] == (0,)):
        raise NeedsHost("its list grows")
    return places


def _known(stager: Stager, indices: Operand, size: int | None = None) -> list[int] | None:
    known = stager.constant(indices.symbol) if size in (None, indices.size) else None
    return None if known is None else known.astype(np.int64).ravel().tolist()
