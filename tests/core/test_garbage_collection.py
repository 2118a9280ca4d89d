import gc
import weakref

import pytest
from django.core.signals import request_finished

from hud.core.services import garbage_collection


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.fixture
def finish_request(monkeypatch):
    monkeypatch.setattr(garbage_collection, "REQUESTS_BETWEEN_FULL_COLLECTIONS", 3)
    usual = gc.get_threshold()
    garbage_collection.collect_between_requests()
    gc.collect()
    # Django's own receivers would close the test's connection.
    collect = garbage_collection._collect
    yield collect
    request_finished.disconnect(collect)
    gc.set_threshold(*usual)


def test_a_requests_garbage_is_freed_when_it_ends_and_what_outlives_it_a_few_requests_later(finish_request):
    garbage = weakref.ref(Cycle())
    request = Cycle()
    outliving = weakref.ref(request)
    finish_request()
    del request
    assert (garbage() is None, outliving() is None) == (True, False)
    for _ in range(3):
        finish_request()
    assert outliving() is None
