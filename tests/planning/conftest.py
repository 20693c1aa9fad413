import pytest

from tests.planning.kit import Desk


@pytest.fixture
def desk(workspace):
    return Desk(workspace)
