import signal

import jax
import pytest

import opfuse as of
from opfuse.compiler import executable
from opfuse.compiler.placement import default_device, find_device
from opfuse_lowering import registry
from tests.support.tolerances import LIMITS


def pytest_addoption(parser):
    parser.addoption("--ops", help="run only the generic tests of these ops, separated by commas")
    parser.addoption("--device", help="the default device of the tests, such as cuda or tpu:1")


def pytest_configure(config):
    # A slimmed executable may compile again, and no count should hang on which tests came before.
    executable._KEPT_LOWERINGS = executable.MAX_EXECUTABLES
    if name := config.getoption("--device"):
        try:
            jax.config.update("jax_default_device", find_device(name))
        except of.OpError as error:
            raise pytest.UsageError(str(error)) from None


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        if reason := LIMITS[marker.args[0]].get(default_device().platform):
            pytest.skip(reason)


def pytest_collection_modifyitems(config, items):
    if chosen := config.getoption("--ops"):
        items[:] = [item for item in items if _op_of(item) in chosen.split(",")]


def _op_of(item):
    """The op that a parametrised test is about; its id starts with the name."""
    parameters = getattr(item, "callspec", None)
    if parameters and "place" in parameters.params:
        return registry.legacy_forms()[parameters.params["place"]].base.name
    return parameters and parameters.id.partition(":")[0]


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_interrupts():
    """A process that was started in the background ignores SIGINT."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def nothing_left_queued():
    """A failure that a test left in the queue is its own, not the next test's."""
    yield
    of.sync()
