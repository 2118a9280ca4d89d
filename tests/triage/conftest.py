import pytest

from tests.triage.scenes import Scene


@pytest.fixture
def scene(db):
    return Scene()
