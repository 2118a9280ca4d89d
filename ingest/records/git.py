"""Commit objects, and what decides whether GitHub lets a pull request merge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ingest.records.ci import PullRecord


class Signature(NamedTuple):
    """The author of a commit. The date is in ISO 8601."""

    name: str
    email: str
    date: str


@dataclass(frozen=True, slots=True)
class GitCommit:
    """A commit object, with the SHAs of its tree and parents."""

    sha: str
    tree: str
    parents: Sequence[str]
    message: str
    author: Signature


@dataclass(frozen=True, slots=True)
class PullDetails:
    """A pull request, with the fields that only commands need."""

    record: PullRecord
    node_id: str
    draft: bool


class CheckResult(NamedTuple):
    """A check run or a commit status on a pull request's head."""

    name: str
    passed: bool | None
    """None until it has ended."""
    required: bool
    is_status: bool


@dataclass(frozen=True, slots=True)
class MergeStatus:
    """GitHub's view of whether a pull request may merge."""

    head_sha: str
    state: str
    """GraphQL's `mergeStateStatus`, such as `CLEAN`, `BLOCKED`, `BEHIND`, `DIRTY` or `UNKNOWN`."""
    needs_review: bool
    changes_requested_by: Sequence[str]
    has_queue: bool
    is_queued: bool
    methods: Sequence[str]
    """The merge methods that the repository allows, in the order `squash`, `merge`, `rebase`."""
    checks: Sequence[CheckResult]
