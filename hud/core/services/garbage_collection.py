"""Tunes Python's garbage collector, whose walks over many long-lived objects take longer than most pages."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

from django.core.signals import request_finished

OBJECTS_BETWEEN_COLLECTIONS = 100_000
REQUESTS_BETWEEN_FULL_COLLECTIONS = 50


def spare_loaded_objects() -> None:
    """Exempt what is loaded from collection, and collect less often. Call it after the imports, and before forking.

    It saves about a quarter of the grid's time in `benchmarks/pages.py`.
    """
    gc.freeze()
    gc.set_threshold(20_000)
    # Collecting everything just before the process ends would only delay a stop, by a third of a second.
    atexit.register(gc.freeze)


def collect_between_requests() -> None:
    """Collect a request's garbage once its response is sent, and seldom before.

    Left to pile up, it stops every fifth page or so for 25 ms.
    """
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    request_finished.connect(_collect)


def _collect(**arguments: object) -> None:
    """Collect the young generations, and now and then the oldest, which takes ten times as long."""
    _, _, since_full_collection = gc.get_count()
    gc.collect(2 if since_full_collection >= REQUESTS_BETWEEN_FULL_COLLECTIONS else 1)


@contextmanager
def fewer_collections() -> Iterator[None]:
    """Collect still less often while a block builds many objects that it keeps to the end."""
    usual = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
