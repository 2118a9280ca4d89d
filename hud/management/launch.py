"""Runs a module as `python -m` does, but never imports from the working directory, which may hold anything."""

import os
import runpy
import sys
from collections.abc import Sequence
from contextlib import suppress


class _EmptyFinder:
    """Stands for a folder on the import path, and finds no module in it."""

    def find_spec(self, name: str, target: object = None) -> None:
        return None


def ignore_working_directory() -> None:
    """Skip the working directory in all later imports, unless the user has put it on the import path.

    `python -P` is not enough: Celery and gunicorn each put the folder first on `sys.path` themselves.
    """
    with suppress(FileNotFoundError):
        folder = os.path.realpath(os.curdir)

        def hook(entry: str) -> _EmptyFinder:
            if os.path.realpath(entry) != folder:
                raise ImportError
            return _EmptyFinder()

        if folder not in map(os.path.realpath, sys.path):
            sys.path_hooks.insert(0, hook)


def module_command(arguments: Sequence[str]) -> list[str]:
    """Return the command line that runs a module, given what would follow `python -m`."""
    return [sys.executable, "-P", "-m", __name__, *arguments]


if __name__ == "__main__":
    ignore_working_directory()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
