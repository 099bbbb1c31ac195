"""The registry against upstream's catalog."""

import json

import numpy as np
import pytest

import opfuse as of
from opfuse_lowering import registry
from opfuse_lowering.left_out import LEFT_OUT
from opfuse_lowering.name_hash import name_hash
from tests.support.shared import SHARED, needs_shared

pytestmark = needs_shared


def catalog(name):
    path = SHARED / "catalog" / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else []


DECLARABLE = [entry for entry in catalog("declarable") if entry["name"] not in LEFT_OUT]
LEGACY = [entry for entry in catalog("legacy") if entry["family"] not in LEFT_OUT]


def test_only_the_agreed_ops_are_left_out():
    assert (len(DECLARABLE), len(LEGACY)) == (499, 319)


@pytest.mark.parametrize("entry", DECLARABLE, ids=lambda entry: entry["name"])
def test_declarable(entry):
    op = registry.find(entry["name"])
    assert (op.name, op.declarable) == (entry["name"], True)
    assert entry["hash"] in (None, name_hash(op.name))
    assert set(entry["synonyms"]) <= set(of.op_names())
    assert op.in_place or not entry["inplace"]
    assert op.doc
    if entry["num_inputs"] > 0:
        assert of.execute_status(op.name, []) != of.OpStatus.OK


@pytest.mark.parametrize("entry", LEGACY, ids=lambda entry: f"{entry['family']}.{entry['name']}")
def test_legacy(entry):
    family = entry["family"]
    assert registry.find_legacy(family, entry["op_num"]) is registry.find_legacy(
        family, entry["name"]
    )
    assert {java["op_name"] for java in entry["java"]} <= set(of.op_names())


@pytest.mark.parametrize("name", LEFT_OUT)
def test_an_op_that_is_left_out_says_why(name):
    with pytest.raises(of.OpError, match="not supported: "):
        of.execute(name, [np.ones(1)])
