"""Who owns tests and their files. Each function makes one query, of one row for each test file.

An owner is an issue label such as `module: nn`, a `@user`, an `@org/team` or an email address.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache

import orjson
from django.db.models import TextField
from django.db.models.functions import Cast

from hud.core.models import Repository
from hud.owners.analysis import code_owners, parse_codeowners
from hud.owners.models import OwnedFile, OwnerSource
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
    # Many files have the same owners, so each list is parsed once.
    parse = cache(lambda text: tuple(orjson.loads(text or "[]") or ()))
    texts = rows.values_list("file", Cast("labels", TextField()), Cast("code_owners", TextField()))
    owners = ((file, parse(labels) + parse(people)) for file, labels, people in texts)
    return {file: names for file, names in owners if names and (wanted is None or file in wanted)}


def owners_in(by_file: OwnersByFile, tests: Iterable[str]) -> list[str]:
    """Return the distinct owners of these tests, given the result of `file_owners`."""
    return list(dict.fromkeys(owner for test in tests for owner in by_file.get(split_test_id(test)[0], ())))


def owners_of_tests(repository: Repository, tests: Iterable[str]) -> list[str]:
    """Return the distinct owners of these tests."""
    tests = list(tests)
    return owners_in(owners_of_test_files(repository, tests), tests)


def owners_of_test_files(repository: Repository, tests: Iterable[str]) -> OwnersByFile:
    """Return the `file_owners` of these tests' files."""
    return file_owners(repository, (split_test_id(test)[0] for test in tests))


def owners_of_workflows(repository: Repository, workflow_keys: Iterable[int]) -> list[str]:
    """Return the distinct owners that CODEOWNERS gives to the files of these workflows."""
    text = OwnerSource.objects.filter(repository=repository).values_list("codeowners", flat=True).first()
    if not text:
        return []
    rules = parse_codeowners(text)
    files = filter(None, (repository.workflow_files.get(str(key)) for key in workflow_keys))
    paths = [f".github/workflows/{file}" for file in files]
    return list(dict.fromkeys(owner for path in paths for owner in code_owners(rules, path)))


def is_among(owner: str, owners: Iterable[str]) -> bool:
    """Return whether a typed name is one of these owners. Case is ignored, as on GitHub, and so is a leading `@`."""
    wanted = owner.strip().removeprefix("@").casefold()
    return any(name.removeprefix("@").casefold() == wanted for name in owners)


def files_owned_by(repository: Repository, owner: str) -> set[str]:
    """Return the test files of one owner."""
    return {file for file, owners in file_owners(repository).items() if is_among(owner, owners)}


def owner_matcher(repository: Repository, owner: str) -> Callable[[Iterable[str]], bool]:
    """Return a function that says whether the owner owns any of some tests. With no owner it always says so."""
    files = files_owned_by(repository, owner) if owner else set()
    return lambda tests: not owner or any(split_test_id(test)[0] in files for test in tests)


def files_by_owner(repository: Repository) -> dict[str, list[str]]:
    """Return each owner's test files. Both are sorted."""
    files = defaultdict(list)
    for file, owners in sorted(file_owners(repository).items()):
        for owner in owners:
            files[owner].append(file)
    return {owner: files[owner] for owner in sorted(files, key=str.casefold)}


def known_owners(repository: Repository) -> list[str]:
    """Return everyone who owns a test file, sorted."""
    return list(files_by_owner(repository))


def file_paths(repository: Repository, files: Iterable[str]) -> dict[str, str]:
    """Return the path in the repository of each of these test files, where it is known."""
    located = OwnedFile.objects.filter(repository=repository, file__in=set(files), path__gt="")
    return {file: str(path) for file, path in located.values_list("file", "path")}
