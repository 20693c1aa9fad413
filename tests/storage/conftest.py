import pytest


@pytest.fixture
def migrated_once():
    """Here every database is made afresh."""
