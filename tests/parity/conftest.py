import pytest

from tests.parity.history import new_history


@pytest.fixture
def history(db):
    return new_history()


@pytest.fixture
def api(history, client):
    """Call it to get a route's JSON, once the workers have caught up."""

    def api(route="parity", **query):
        return client.get(f"/api/v1/repos/{history.triage().name}/{route}", query).json()

    return api
