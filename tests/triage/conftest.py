import pytest

from tests.support.scenes import Scene


@pytest.fixture
def scene(db):
    return Scene()
