"""Relates the files that a pull request edits to a failure: its test, its traceback or its lint message."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from hud.core.analysis.grouping import group_by
from ingest.records.results import split_test_id

DOCUMENTATION = re.compile(
    r"^docs?/|\.(?:md|rst|adoc)$"
    r"|(?:^|/)(?:README|LICENSE|NOTICE|AUTHORS|CHANGELOG|CHANGES|CONTRIBUTING|BUILDING|INSTALL)(?:\.txt)?$"
)
FILE_PATH = re.compile(r"(?<![\w.-])(?:[\w.-]++/)?[\w-]++(?:\.[A-Za-z]\w*+)++(?!/)")
"""A file's name, with its folder if one is given."""
FILE_AND_LINE = re.compile(r"\w\.[A-Za-z]\w{0,5}(?::\[?(?:line )?|\()(?:<n>|\d)")


def edited_test_file(test: str | None, files: Collection[str]) -> str | None:
    """Return the one of `files` that contains the test. A class such as `a.b.C` is in `a/b/C.java` or the like."""
    if not test:
        return None
    test_file = split_test_id(test)[0] or test
    as_class = "/" + test_file.replace(".", "/")
    for path in files:
        without_suffix, _, _ = path.rpartition(".")
        if f"/{path}".endswith(f"/{test_file}") or f"/{without_suffix}".endswith(as_class):
            return path
    return None


def edited_file_in(text: str, files: Collection[str]) -> str | None:
    """Return the first of `files` that an error or a traceback names. Where it gives a folder, that must match too."""
    by_name = group_by(files, lambda path: path.rpartition("/")[2])
    for named in FILE_PATH.findall(text):
        for path in by_name.get(PurePosixPath(named).name, ()):
            if f"/{path}".endswith(f"/{named}") or named.endswith(f"/{path}"):
                return path
    return None


def names_a_line(signature: str) -> bool:
    """Return whether an error points to a line of a source file, as those of compilers and linters do."""
    return bool(FILE_AND_LINE.search(signature))


def is_only_documentation(files: Collection[str]) -> bool:
    """Return whether there are files, and all are documentation."""
    return bool(files) and all(DOCUMENTATION.search(path) for path in files)
