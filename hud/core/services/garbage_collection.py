"""Tunes Python's garbage collector, whose walks over many long-lived objects take longer than most pages."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

OBJECTS_BETWEEN_COLLECTIONS = 100_000


def spare_loaded_objects() -> None:
    """Call it once the imports are done, and before forking."""
    gc.freeze()
    gc.set_threshold(20_000)


@contextmanager
def fewer_collections() -> Iterator[None]:
    usual = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
