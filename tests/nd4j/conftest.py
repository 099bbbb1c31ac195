import pytest

from tests.nd4j.oracle import Nd4j


@pytest.fixture(scope="session")
def nd4j():
    with Nd4j() as oracle:
        yield oracle
