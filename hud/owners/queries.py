"""Who owns tests and their files. Each function makes one query, of one row for each test file.

An owner is an issue label such as `module: nn`, a `@user`, an `@org/team` or an email address.
"""

from collections.abc import Iterable, Mapping

from hud.core.models import Repository
from hud.owners.models import OwnedFile
from ingest.records.results import split_test_id

MAX_FILES_IN_QUERY = 200
"""For more, reading all of the repository's rows is as quick."""

OwnersByFile = Mapping[str, tuple[str, ...]]


def file_owners(repository: Repository, files: Iterable[str] | None = None) -> dict[str, tuple[str, ...]]:
    """Return the owners of these files, or of all, by the file as a test id spells it.

    Labels come first, since a file's own line says more than a pattern. Files without an owner are left out.
    """
    rows = OwnedFile.objects.filter(repository=repository).exclude(path="")
    wanted = None if files is None else set(files)
    if wanted is not None and len(wanted) <= MAX_FILES_IN_QUERY:
        rows = rows.filter(file__in=wanted)
    return {
        file: (*(labels or ()), *code_owners)
        for file, labels, code_owners in rows.values_list("file", "labels", "code_owners")
        if (labels or code_owners) and (wanted is None or file in wanted)
    }


def owners_in(by_file: OwnersByFile, tests: Iterable[str]) -> list[str]:
    """Return the distinct owners of these tests, given the result of `file_owners`."""
    return list(dict.fromkeys(owner for test in tests for owner in by_file.get(split_test_id(test)[0], ())))


def owners_of_tests(repository: Repository, tests: Iterable[str]) -> list[str]:
    """Return the distinct owners of these tests."""
    tests = list(tests)
    return owners_in(file_owners(repository, (split_test_id(test)[0] for test in tests)), tests)


def files_owned_by(repository: Repository, owner: str) -> set[str]:
    """Return the test files of one owner. As on GitHub, case is ignored."""
    wanted = owner.strip().casefold()
    return {file for file, owners in file_owners(repository).items() if wanted in map(str.casefold, owners)}


def known_owners(repository: Repository) -> list[str]:
    """Return everyone who owns a test file, sorted."""
    return sorted({owner for owners in file_owners(repository).values() for owner in owners}, key=str.casefold)
