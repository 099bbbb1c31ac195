"""Branches and loops, laid out as ND4J's switch, merge, enter, exit and next_iteration nodes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from opfuse.graph.building.builder import Builder, Scope
from opfuse.graph.building.inference import joined
from opfuse.graph.building.java import as_property
from opfuse.graph.building.values import GraphValue, Shape
from opfuse.graph.model import LOGIC_NUMBERS, Kind, Node, OpType
from opfuse_lowering import OpError, OpStatus
from opfuse_lowering.binding import SCALARS


def cond(
    builder: Builder,
    predicate: Any,
    if_true: Callable[..., Any],
    if_false: Callable[..., Any],
    operands: Sequence[Any],
) -> Any:
    """The results of whichever function `predicate` picks."""
    with builder.undoing_errors("cond"):
        truth = _predicate(builder, predicate)
        switches: dict[GraphValue, list[GraphValue]] = {}
        branches = [_Branch(builder, truth, side, switches) for side in (True, False)]
        returned = []
        for branch, function in zip(branches, (if_true, if_false), strict=True):
            with builder.within(branch):
                returned.append(function(*operands))
        first, second = map(_listed, returned)
        cause = f"one branch gives {len(first)} results and the other {len(second)}"
        _require(len(first) == len(second), cause)
        merged = [_merge(builder, branches, pair) for pair in zip(first, second, strict=True)]
        return tuple(merged) if isinstance(returned[0], tuple | list) else merged[0]


def while_loop(
    builder: Builder, test: Callable[..., Any], body: Callable[..., Any], values: Any
) -> Any:
    """The last `values`, which `body` replaces for as long as `test` holds of them."""
    with builder.undoing_errors("while_loop"):
        _require(_listed(values), "expected at least one loop variable")
        initial = [builder.admitted(_as_value(builder, x)) for x in _listed(values)]
        shapes = [value.shape for value in initial]
        while True:
            mark = builder.mark()
            results, reached = _Loop(builder).build(test, body, initial, shapes)
            if reached == shapes:
                return tuple(results) if isinstance(values, tuple | list) else results[0]
            # The body was typed for shapes that hold only on the first pass.
            builder.roll_back(mark)
            shapes = reached


class _Branch:
    def __init__(
        self,
        builder: Builder,
        predicate: GraphValue,
        side: bool,
        switches: dict[GraphValue, list[GraphValue]],
    ) -> None:
        self._builder, self.parent = builder, builder.scope
        self._predicate, self._side, self._switches = predicate, side, switches

    def admit(self, value: GraphValue) -> GraphValue:
        builder = self._builder
        if value not in self._switches or not builder.holds(self._switches[value][0]):
            with builder.within(self.parent):
                read = _computed(builder, value)
            self._switches[value] = _route(builder, "switch", read, self._predicate)
        admitted = self._switches[value][self._side]
        admitted._scope = self
        return admitted

    def anchored(self, inputs: Sequence[GraphValue]) -> Sequence[GraphValue]:
        return inputs

    def pivot(self) -> GraphValue:
        return self._builder.copy(self._predicate)


class _Loop:
    def __init__(self, builder: Builder) -> None:
        self._builder, self.parent = builder, builder.scope
        self._frame, self._number = builder.fresh("while"), len(builder.model.nodes)
        while any(self._frame in node.sargs for node in builder.model.nodes):
            self._frame = builder.fresh("while")
        self._predicate: GraphValue | None = None  # once the test is built
        self._merges: list[GraphValue] = []
        self._switches: dict[GraphValue, list[GraphValue]] = {}  # by merge
        self._invariants: dict[GraphValue, GraphValue] = {}  # by outer value
        self._origins: dict[GraphValue, GraphValue] = {}  # the reverse
        self._carried: dict[GraphValue, GraphValue] = {}  # by invariant, a merge that repeats it

    def admit(self, value: GraphValue) -> GraphValue:
        if not self._builder.holds(self._invariants.get(value)):
            self._invariants[value] = self._enter(value, is_constant=True)
            self._origins[self._invariants[value]] = value
        return self._invariants[value]

    def anchored(self, inputs: Sequence[GraphValue]) -> Sequence[GraphValue]:
        """ND4J runs a node that reads only invariants just once, so one becomes a loop variable."""
        if not all(value in self._origins for value in inputs):
            return inputs
        first, *others = inputs
        if not self._builder.holds(self._carried.get(first)):
            self._carried[first] = self._open(self._origins[first])
        return self._current(self._carried[first]), *others

    def pivot(self) -> GraphValue:
        return self._builder.copy(self._current(self._merges[0]))

    def build(
        self,
        test: Callable[..., Any],
        body: Callable[..., Any],
        initial: Sequence[GraphValue],
        shapes: Sequence[Shape],
    ) -> tuple[list[GraphValue], list[Shape]]:
        """The loop's results, and what is known of the variables' shapes after one more pass."""
        builder, reached = self._builder, []
        with builder.within(self):
            merges = self._merges = [self._open(value) for value in initial]
            for merge, shape in zip(merges, shapes, strict=True):
                merge.shape, merge._known = shape, None
            builder.seal()
            self._predicate = _predicate(builder, test(*merges))
            following = _listed(body(*map(self._current, merges)))
            cause = f"the body gives {len(following)} values for {len(initial)} loop variables"
            _require(len(following) == len(initial), cause)
            for first, merge, given in zip(initial, merges, following, strict=True):
                new = builder.admitted(_as_value(builder, given, merge))
                _require(new.dtype == merge.dtype, f"the body turns {first!r} into {new!r}")
                self._close(merge, new)
                reached.append(joined(merge.shape, new.shape))
            for merge in filter(builder.holds, self._carried.values()):
                self._close(merge, self._current(merge))
        return [_route(builder, "exit", self._switches[x][False])[0] for x in merges], reached

    def _open(self, value: GraphValue) -> GraphValue:
        """A loop variable's merge, which has no back edge yet."""
        return _route(self._builder, "merge", self._enter(value, is_constant=False))[0]

    def _current(self, merge: GraphValue) -> GraphValue:
        """A loop variable as the test reads it, or as the body does once there is a test."""
        if self._predicate is None:
            return merge
        if merge not in self._switches or not self._builder.holds(self._switches[merge][0]):
            self._switches[merge] = _route(self._builder, "switch", merge, self._predicate)
        return self._switches[merge][True]

    def _close(self, merge: GraphValue, following: GraphValue) -> None:
        nodes = self._builder.model.nodes
        (back,) = _route(self._builder, "next_iteration", following)
        index = next(i for i in range(self._number, len(nodes)) if nodes[i].name == merge.name)
        nodes[index] = replace(nodes[index], inputs=(*nodes[index].inputs, back.name))

    def _enter(self, value: GraphValue, is_constant: bool) -> GraphValue:
        with self._builder.within(self.parent):
            value = _computed(self._builder, value)
        fields = {"frameName": as_property(self._frame), "isConstant": as_property(is_constant)}
        details = {"iargs": (self._number,), "sargs": (self._frame,), "properties": fields}
        return _route(self._builder, "enter", value, **details)[0]


def _route(builder: Builder, role: str, *inputs: GraphValue, **details: Any) -> list[GraphValue]:
    """A node that passes its first input on."""
    node = Node("", role, op_type=OpType.LOGIC, op_number=LOGIC_NUMBERS[role], **details)
    types = [(inputs[0].dtype, inputs[0].shape)] * (2 if role == "switch" else 1)
    results = builder.add(node, inputs, types)
    for result in results:
        result._known, result._is_routed = inputs[0]._known, role in ("switch", "enter")
    return results


def _computed(builder: Builder, value: GraphValue) -> GraphValue:
    """`value` as an op's result. ND4J loses one that a switch or an enter hands on directly."""
    return builder.copy(value) if value._is_routed else value


def _merge(builder: Builder, branches: Sequence[Scope], pair: Sequence[Any]) -> GraphValue:
    like = next((x for x in pair if isinstance(x, GraphValue)), None)
    sides = []
    for branch, result in zip(branches, pair, strict=True):
        with builder.within(branch):
            sides.append(builder.admitted(_as_value(builder, result, like)))
    _require(sides[0].dtype == sides[1].dtype, f"its branches give {sides[0]!r} and {sides[1]!r}")
    (merged,) = _route(builder, "merge", *sides)
    merged.shape, merged._known = joined(sides[0].shape, sides[1].shape), None
    return merged


def _predicate(builder: Builder, given: Any) -> GraphValue:
    """One truth value, as the boolean scalar that ND4J needs."""
    value = _as_value(builder, given)
    is_single = all(size in (1, None) for size in value.shape or ())
    _require(is_single, f"expected a predicate of one element, got {value!r}")
    value = value.reshape(()) if value.shape else value
    value = _computed(
        builder, builder.admitted(value if value.dtype == bool else value.astype(bool))
    )
    builder.seal()
    return value


def _as_value(builder: Builder, given: Any, like: GraphValue | None = None) -> GraphValue:
    """A Python number takes the dtype of `like`."""
    if isinstance(given, GraphValue):
        return given
    _require(given is not None, "expected a value, got None; is a `return` missing?")
    follows = like is not None and type(given) in SCALARS
    return builder.stored(Kind.CONSTANT, None, given, like.dtype if follows else None)  # type: ignore[union-attr]


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, tuple | list) else [values]


def _require(condition: object, cause: str) -> None:
    if not condition:
        raise OpError(cause, status=OpStatus.BAD_GRAPH)
