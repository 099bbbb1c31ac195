"""Each op gives the same results on sharded inputs. test_simulated.py runs it on four devices."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from jax.sharding import NamedSharding, PartitionSpec

import opfuse as of
from tests.records import RECORDS
from tests.support.records import Draw
from tests.support.tolerances import assert_close

MESH = jax.make_mesh((2, 2), ("first", "last"))


def split(array):
    """Halved along the first and the last of its even axes."""
    even = [axis for axis, size in enumerate(array.shape) if size and size % 2 == 0]
    names = dict(zip((*even[-1:], *even[:1]), ("last", "first"), strict=False))
    spec = PartitionSpec(*map(names.get, range(array.ndim)))
    return of.array(array, device=NamedSharding(MESH, spec))


@pytest.mark.parametrize("name", sorted(RECORDS))
def test_sharded_inputs(name):
    record = RECORDS[name]
    sample = record.samples(Draw(record.dtypes[0], n=4))[0]
    inputs = [split(x) if isinstance(x, np.ndarray) else x for x in sample.inputs]
    of.seed(1)
    expected = sample.execute(name)
    of.seed(1)
    for got, wanted in zip(replace(sample, inputs=inputs).execute(name), expected, strict=True):
        assert_close(got, wanted, record.tolerance)
