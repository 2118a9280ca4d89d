"""Tunes Python's garbage collector, whose walks over all that Django loads take longer than most pages."""

import gc


def spare_loaded_objects() -> None:
    """Call it once the imports are done, and before forking."""
    gc.freeze()
    gc.set_threshold(20_000)
