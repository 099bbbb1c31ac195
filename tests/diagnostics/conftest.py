import pytest

from tests.graph.sketch import Sketch


@pytest.fixture
def s():
    return Sketch()
