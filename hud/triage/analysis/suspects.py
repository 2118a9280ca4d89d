"""Orders a regression's suspect commits, and lists what else changed with them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from hud.ci.analysis.branch_history import Revert, TrunkCommitFacts
from hud.core.analysis.formatting import short_sha
from hud.triage.analysis.edits import DOCUMENTATION
from hud.triage.analysis.facts import JobFacts
from hud.triage.analysis.infrastructure import CI_SETUP_FILES
from ingest.records.results import split_test_id

WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
COMMON_WORDS = {"test", "tests", "src", "lib", "cpp", "cuda", "float", "bfloat", "int", "the", "for", "not", "error"}
GPU_CODE = re.compile(r"(?i)rocm|\bhip|miopen|rccl")


class JobEnvironment(NamedTuple):
    """What a job ran on, apart from the code. `LABELS` names the fields for readers."""

    image: str | None = None
    rocm: str | None = None
    driver: str | None = None
    pool: str | None = None


LABELS = ("Image", "ROCm", "Driver", "Pool")


def environment_changes(
    bounds: Iterable[tuple[JobFacts, JobFacts]], environments: Mapping[int, JobEnvironment]
) -> list[str]:
    """Describe how the environment changed between the last passes and the first failures, which `bounds` pair.

    A value is new only if no passing job of its lane had it.
    """
    passing: dict[int, list[JobEnvironment]] = {}
    failing: dict[int, list[JobEnvironment]] = {}
    for good, bad in bounds:
        passing.setdefault(good.lane, []).append(environments.get(good.id, JobEnvironment()))
        failing.setdefault(good.lane, []).append(environments.get(bad.id, JobEnvironment()))
    changes = []
    for field, label in zip(JobEnvironment._fields, LABELS, strict=True):
        texts = set()
        for lane in passing:
            old = _values(passing[lane], field)
            new = _values(failing[lane], field)
            if old:
                texts |= {f"{label} changed from {min(old)} to {value}" for value in new - old}
        changes += sorted(texts)
    return changes


def _values(environments: Iterable[JobEnvironment], field: str) -> set[str]:
    """Return the known values of one field."""
    values = (getattr(environment, field) for environment in environments)
    return {_without_registry(value) for value in values if value}


def _without_registry(value: str) -> str:
    """Cut an image's name to `name:tag`, since it is the same whichever registry or mirror served it."""
    _, _, name = value.rpartition("/")
    return name if ":" in name else value


def ranked_suspects(
    suspects: Sequence[TrunkCommitFacts],
    files: Mapping[str, Sequence[str] | None],
    tests: Sequence[str],
    signature: str,
    failed_pulls: Collection[int],
    revert: Revert | None,
    environment_changed: bool,
) -> list[tuple[str, str]]:
    """Return each suspect's SHA and why it is suspected, likeliest first."""
    test_files = {split_test_id(test)[0] for test in tests} - {""}
    words = _words(" ".join((*tests, signature)))

    def weigh(commit: TrunkCommitFacts) -> tuple[float, str]:
        """Return how suspect a commit is (higher is more), and why."""
        paths = sorted(files.get(commit.sha) or ())
        if revert and revert.culprit == commit:
            return 100, f"Reverted in {short_sha(revert.by.sha)}."
        if commit.pull in failed_pulls:
            return 90, f"PR #{commit.pull} failed the same way."
        path = next(filter(CI_SETUP_FILES.search, paths), None) if environment_changed else None
        if path:
            return 50, f"Edits {path}, and the environment changed."
        for path in paths:
            if any(f"/{path}".endswith(f"/{file}") for file in test_files):
                return 40, f"Edits the test's file, {path}."
            if f"/{PurePosixPath(path).name}" in signature:
                return 40, f"Edits {path}, which the error names."
        code = [path for path in paths if not DOCUMENTATION.search(path)]
        shared, path = max(((len(words & _words(path)), path) for path in code), default=(0, ""))
        if shared:
            return 10 + min(shared, 20), f"Edits {path}, which has a similar name."
        path = next(filter(GPU_CODE.search, code), None)
        if path:
            return 5, f"Edits GPU code, {path}."
        return (-1, "Edits only documentation.") if paths and not code else (0, "")

    weights = {}
    reasons = {}
    for commit in suspects:
        weights[commit.sha], reasons[commit.sha] = weigh(commit)
    ranked = sorted(suspects, key=lambda commit: (-weights[commit.sha], commit.position))
    return [(commit.sha, reasons[commit.sha]) for commit in ranked]


def _words(text: str) -> set[str]:
    """Return the distinctive words of a name or path, in lower case."""
    return {word.lower() for word in WORD.findall(text)} - COMMON_WORDS
