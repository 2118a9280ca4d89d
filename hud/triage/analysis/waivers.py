"""Which jobs and tests a waiver covers. Names match whole, so a waiver never spreads to a sibling."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from hud.triage.analysis.facts import JobFacts
from ingest.parsers.conventions import load_conventions
from ingest.parsers.logs.signatures import error_signature

MATRIX = re.compile(r"(?P<name>.*?)(?: \((?P<values>[^()]*)\)?)?")
FIXED_ISSUE = re.compile(r"\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):?\s+(?:#|\S{0,200}/issues/)(\d{1,9})\b", re.I)
PLATFORM_WORDS = {"mac": "macos", "windows": "win"}
NO_GPU = "none"
"""The platform of the jobs that have no GPU family."""
ALL_GPUS = "all"


@dataclass(frozen=True)
class LaneName:
    """The parts of a lane's name that a waiver is matched against."""

    workflow: str
    prefix: str
    config: str | None = None
    mode: str = ""
    known_modes: Sequence[str] = field(default_factory=lambda: load_conventions().jobs.modes)
    """Every mode that a job's name can give."""


NO_LANE = LaneName("", "", known_modes=())
"""For a job whose name is not known. No waiver of a job matches it."""


@dataclass(frozen=True)
class WaiverFacts:
    """A waiver of a job or a test. It comes from a GitHub `issue`, or is local and has an `owner`."""

    id: int
    opened_at: datetime
    closed_at: datetime | None = None
    job_name: str = ""
    test: str = ""
    platforms: Sequence[str] = ()
    issue: int | None = None
    owner: str = ""
    signatures: Sequence[str] = ()
    """The errors that it covers. Empty means any."""
    url: str = ""

    def names(self, lane: LaneName, shard: int | None, test: str | None) -> bool:
        """Return whether it is a waiver of this test, or of this job."""
        if self.test:
            return bool(test and matches_test(self.test, test))
        return matches_lane(self.job_name, lane, shard)

    def holds_for(self, job: JobFacts) -> bool:
        """Return whether the waiver is open now, or was open while the job ran."""
        return self.closed_at is None or (self.opened_at <= job.began and job.at <= self.closed_at)


def matches_lane(job_name: str, lane: LaneName, shard: int | None = None) -> bool:
    """Return whether `workflow / job (config, shard)`, or its leading parts, names the lane. No `shard` means any."""
    whole = f"{lane.workflow} / {lane.prefix}"
    if f"{whole} / ".startswith(f"{job_name} / "):
        return True
    match = MATRIX.fullmatch(job_name)
    if not match or match["name"] != whole or not match["values"]:
        return False
    config, *rest = (value.strip() for value in match["values"].split(","))
    named_shard = int(rest[0]) if rest and rest[0].isdecimal() else None
    modes = {value for value in rest if value in lane.known_modes}
    return config == lane.config and (not named_shard or not shard or named_shard == shard) and modes <= {lane.mode}


def matches_test(named: str, test: str) -> bool:
    """Return whether `named` is the test's whole id, or its last `::` parts."""
    return test == named or test.endswith(f"::{named}")


def matches_error(signatures: Sequence[str], signature: str, test: str | None) -> bool:
    """Return whether a failure's signature is among a waiver's, which may be unmasked. An empty list matches any."""
    return (
        not signatures
        or signature in signatures
        or any(error_signature(text, test) == signature for text in signatures)
    )


def matches_platforms(platforms: Sequence[str], lane: LaneName, gpu: str | None) -> bool:
    """Return whether the lane runs on one of the platforms. An empty list matches every lane.

    `linux` does not cover ROCm, which has a platform name of its own.
    """
    name = f"{lane.workflow} {lane.prefix} {lane.config or ''}".lower()
    words = {PLATFORM_WORDS.get(word, word) for word in re.findall(r"[a-z]+", name)}
    if "rocm" in words or (gpu or "").startswith(("mi", "navi")):
        words = (words - {"linux"}) | {"rocm"}
    return not platforms or any(PLATFORM_WORDS.get(word, word) in (*words, gpu or NO_GPU) for word in platforms)


def find_covering_waiver(
    waivers: Iterable[WaiverFacts], job: JobFacts, lane: LaneName, test: str | None, signature: str | None = None
) -> WaiverFacts | None:
    """Return the waiver that covers a job or its test. A job's comes before a test's, and a local one before issues.

    Without a `signature`, the waivers' errors are not compared.
    """
    covering = []
    for waiver in waivers:
        matches = waiver.names(lane, job.shard, test) and matches_platforms(waiver.platforms, lane, job.gpu)
        if (
            matches
            and waiver.holds_for(job)
            and (signature is None or matches_error(waiver.signatures, signature, test))
        ):
            covering.append(waiver)
    return min(covering, key=lambda waiver: (bool(waiver.test), waiver.issue or 0, waiver.id), default=None)


def issues_fixed_by(description: str) -> frozenset[int]:
    """Return the numbers of the issues that a pull request's description says it fixes."""
    return frozenset(map(int, FIXED_ISSUE.findall(description)))
