"""Says which of a job's failures continue which, when its log is read again by newer rules."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from ingest.parsers.junit_ids import corrected_id, stable_name
from ingest.parsers.logs.evidence import IdMatcher
from ingest.parsers.logs.runners.surefire import Surefire, surefire_id
from ingest.records.failures import Failure


class StoredFailure(Protocol):
    """What is needed of a failure that was listed before."""

    @property
    def test(self) -> str | None: ...
    @property
    def line(self) -> int | None: ...
    @property
    def signature(self) -> str: ...


def with_corrected_id(failure: Failure) -> Failure:
    """Respell the id in an explanation that an earlier version stored, for when the log itself is gone."""
    if not failure.test:
        return failure
    is_dotted = failure.rule == Surefire.rule and "::" not in failure.test
    return replace(failure, test=stable_name(surefire_id(failure.test, "") if is_dotted else failure.test))


def is_respelling(old_id: str, new_id: str) -> bool:
    """Return whether two ids name the same test in every job, and not just in the one at hand."""
    return new_id == corrected_id(old_id) or stable_name(old_id).replace("::", ".") == new_id.replace("::", ".")


def find_successors(old: Sequence[StoredFailure], new: Sequence[Failure]) -> dict[int, list[int]]:
    """Return, for the index of each old failure, the indexes of the new ones that continue it.

    A ctest test or a Bazel target is continued by all the tests that failed inside it.
    """
    index_of_test = {failure.test: index for index, failure in enumerate(new) if failure.test}
    matcher = IdMatcher(index_of_test)
    successors: dict[int, list[int]] = {}
    for index, failure in enumerate(old):
        if failure.test:
            spellings = (failure.test, stable_name(failure.test), corrected_id(failure.test))
            test = next(filter(None, map(matcher.find, spellings)), None)
            if test:
                successors[index] = [index_of_test[test]]
            else:
                successors[index] = [position for position, inner in enumerate(new) if inner.target in spellings]
    claimed = {position for positions in successors.values() for position in positions}
    unclaimed = [position for position, failure in enumerate(new) if position not in claimed and not failure.unlisted]
    for index, failure in enumerate(old):
        if not successors.get(index):
            successors[index] = [position for position in unclaimed if _is_same_error(failure, new[position])][:1]
            unclaimed = [position for position in unclaimed if position not in successors[index]]
    # The one thing that ended the job has been traced to another line, as from `Killed` to the exception above it.
    left_over = [index for index, failure in enumerate(old) if not successors[index] and not failure.test]
    if len(left_over) == 1 and len(unclaimed) == 1:
        successors[left_over[0]] = unclaimed
    return successors


def _is_same_error(old: StoredFailure, new: Failure) -> bool:
    return (old.line is not None and old.line == new.line) or (not old.test and old.signature == new.signature)
