"""Every declared op, by name, synonym, hash and legacy number."""

import difflib
import importlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from opfuse_lowering.left_out import LEFT_OUT
from opfuse_lowering.name_hash import name_hash
from opfuse_lowering.op import Op
from opfuse_lowering.status import OpError, OpStatus


class LegacyId(NamedTuple):
    """Where a legacy op sits in ND4J. `name` is unique only within the family."""

    family: str
    number: int
    name: str
    java_names: tuple[str, ...] = ()


_named: dict[str, Op] = {}
_java_named: dict[str, Op] = {}  # apart, since a declarable op wins a clash with one of these
_legacy: dict[tuple[str, int | str], Op] = {}
_legacy_forms: dict[LegacyId, Op] = {}


def load_catalog() -> None:
    """Declare the built-in ops. This waits for the first lookup, to keep importing quick."""
    importlib.import_module("opfuse_lowering.ops")


def register(op: Op, forms: Mapping[LegacyId, Op]) -> None:
    """Add an op and its legacy forms, or nothing if any name or number is taken."""
    load_catalog()
    names = dict.fromkeys((op.name, *op.synonyms), op)
    keys: dict[tuple[str, int | str], Op] = {}
    for legacy, form in forms.items():
        keys[legacy.family, legacy.number] = keys[legacy.family, legacy.name] = form
    taken = [*(names.keys() & _named.keys()), *(keys.keys() & _legacy.keys())]
    if taken:
        raise ValueError(f"an op is already declared as {taken[0]!r}")
    _named.update(names)
    _legacy.update(keys)
    _legacy_forms.update(forms)
    for legacy, form in forms.items():
        _java_named.update(dict.fromkeys(legacy.java_names, form))


def find(name: str) -> Op:
    """The op with this name or synonym, or with its lower-case form, as ND4J's builder allows."""
    op = _named.get(name)
    if op is None:
        load_catalog()
        spellings = (name, str(name).lower())
        found = (table[key] for key in spellings for table in (_named, _java_named) if key in table)
        op = next(found, None)
    if op is None:
        raise _unknown(str(name), "op", op_names())
    return op


def find_hash(number: int) -> Op | None:
    """The declarable op whose name has this hash."""
    return next((op for op in all_ops() if op.declarable and name_hash(op.name) == number), None)


def find_legacy(family: str, name: int | str) -> Op:
    """A legacy op by its number, its libnd4j name or its Java name, in that family's convention."""
    load_catalog()
    if (family, name) in _legacy:
        return _legacy[family, name]
    members = {legacy: form for legacy, form in _legacy_forms.items() if legacy.family == family}
    if not members:
        raise _unknown(family, "legacy family", {legacy.family for legacy in _legacy_forms})
    for legacy, form in members.items():
        if name in legacy.java_names:
            return form
    raise _unknown(str(name), f"op of the {family} family", [legacy.name for legacy in members])


def op_names() -> list[str]:
    """Every name and synonym that `execute` takes."""
    load_catalog()
    return sorted(_named.keys() | _java_named.keys())


def all_ops() -> list[Op]:
    """Each op that has a name of its own, once."""
    load_catalog()
    return list(dict.fromkeys(_named.values()))


def legacy_forms() -> Mapping[LegacyId, Op]:
    load_catalog()
    return _legacy_forms


def _unknown(name: str, kind: str, known: Iterable[str]) -> OpError:
    if name in LEFT_OUT:
        return OpError(f"not supported: {LEFT_OUT[name]}", status=OpStatus.BAD_INPUT, op=name)
    nearest = difflib.get_close_matches(name, list(known))
    hint = f"; did you mean {', '.join(nearest)}?" if nearest else ""
    return OpError(f"there is no such {kind}{hint}", status=OpStatus.BAD_INPUT, op=name)
