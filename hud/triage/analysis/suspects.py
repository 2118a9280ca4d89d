"""Orders a regression's suspect commits, and lists what else changed with them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from hud.ci.analysis.branch_history import Revert, TrunkCommitFacts
from hud.core.analysis.formatting import short_sha
from hud.core.analysis.grouping import group_by
from hud.triage.analysis.facts import JobFacts
from hud.triage.analysis.infrastructure import CI_SETUP_FILES
from ingest.records.results import split_test_id

WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
COMMON_WORDS = {"test", "tests", "src", "lib", "cpp", "cuda", "float", "bfloat", "int", "the", "for", "not", "error"}
DOCUMENTATION = re.compile(r"^docs?/|\.(?:md|rst)$")
GPU_CODE = re.compile(r"(?i)rocm|\bhip|miopen|rccl")


class JobEnvironment(NamedTuple):
    image: str | None = None
    rocm: str | None = None
    driver: str | None = None
    pool: str | None = None


LABELS = ("Image", "ROCm", "Driver", "Pool")


def environment_changes(
    bounds: Iterable[tuple[JobFacts, JobFacts]], environments: Mapping[int, JobEnvironment]
) -> list[str]:
    """`bounds` pair each last pass with its first failure. A value is new only if no passing job of its lane had it."""
    changes = set()
    for pairs in group_by(bounds, lambda pair: pair[0].lane).values():
        sides = [[environments.get(job.id, JobEnvironment()) for job in jobs] for jobs in zip(*pairs, strict=True)]
        for index, label in enumerate(LABELS):
            old, new = ({_named(value) for environment in side if (value := environment[index])} for side in sides)
            changes |= {(index, f"{label} changed from {min(old)} to {value}") for value in new - old if old}
    return [text for _, text in sorted(changes)]


def _named(value: str) -> str:
    """An image is the same whichever registry or mirror served it."""
    name = value.rpartition("/")[2]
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
    """Each SHA with why it is suspected, likeliest first."""
    test_files = {split_test_id(test)[0] for test in tests} - {""}
    words = _words(" ".join((*tests, signature)))

    def weigh(commit: TrunkCommitFacts) -> tuple[float, str]:
        paths = sorted(files.get(commit.sha) or ())
        if revert and revert.culprit == commit:
            return 100, f"It was reverted in {short_sha(revert.by.sha)}."
        if commit.pull in failed_pulls:
            return 90, f"Its pull request, #{commit.pull}, failed the same way."
        if environment_changed and (path := next(filter(CI_SETUP_FILES.search, paths), None)):
            return 50, f"It edits {path}, and the environment changed."
        for path in paths:
            if any(f"/{path}".endswith(f"/{file}") for file in test_files):
                return 40, f"It edits the test's file, {path}."
            if f"/{PurePosixPath(path).name}" in signature:
                return 40, f"It edits {path}, which the error names."
        code = [path for path in paths if not DOCUMENTATION.search(path)]
        shared, path = max(((len(words & _words(path)), path) for path in code), default=(0, ""))
        if shared:
            return 10 + min(shared, 20), f"It edits {path}, whose name is like the failure's."
        path = next(filter(GPU_CODE.search, code), None)
        if path:
            return 5, f"It edits GPU code, {path}."
        return (-1, "It edits only documentation.") if paths and not code else (0, "")

    weighed = sorted(((*weigh(commit), commit) for commit in suspects), key=lambda row: (-row[0], row[2].position))
    return [(commit.sha, why) for _, why, commit in weighed]


def _words(text: str) -> set[str]:
    return {word.lower() for word in WORD.findall(text)} - COMMON_WORDS
