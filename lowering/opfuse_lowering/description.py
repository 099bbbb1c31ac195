"""An op as its users see it, for `help`, the command line and the reference."""

import inspect
from typing import Literal, get_origin

import numpy as np

from opfuse_lowering import registry
from opfuse_lowering.convention import LISTS
from opfuse_lowering.op import Op


def public_signature(op: Op) -> inspect.Signature:
    """Its parameters. Only choices keep their annotations, since a call converts all the rest."""
    parameters = []
    for p in op.signature.parameters.values():
        default = None if p.default is p.empty and not op.parameters[p.name].required else p.default
        parameters.append(
            p.replace(
                default=default.name if isinstance(default, np.dtype) else default,
                annotation=p.annotation if get_origin(p.annotation) is Literal else p.empty,
            )
        )
    out = inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None)
    return inspect.Signature([*parameters, out])


def nd4j_facts(op: Op) -> dict[str, str]:
    """The layout of each of its argument lists, its synonyms and its legacy numbers."""
    forms = registry.legacy_forms().items()
    legacy = [f"{place.family} {place.number}" for place, form in forms if op in (form, form.base)]
    rows = {kind: op.convention.layouts.get(kind) for kind in reversed(LISTS)}
    rows |= {"synonyms": ", ".join(op.synonyms), "legacy": ", ".join(legacy)}
    return {key: text for key, text in rows.items() if text}
