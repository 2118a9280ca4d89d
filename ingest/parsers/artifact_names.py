"""Says from an artifact's name whether it is worth downloading, and which job made it."""

import re

from ingest.parsers.conventions import ArtifactConventions, Conventions
from ingest.parsers.numbers import parse_small_int
from ingest.records.names import ArtifactKind, ArtifactName

ATTEMPT = re.compile(r"-runattempt(?P<attempt>[0-9]{1,6})(?=-)")
# Shorter runs are shards and versions; longer ones do not fit a 64-bit id.
POSSIBLE_ID = re.compile(r"(?<![0-9])[0-9]{5,18}(?![0-9])")


def parse_artifact_name(name: str, conventions: Conventions) -> ArtifactName:
    """Return what an artifact's name says about its contents, attempt, job and shard."""
    attempt = ATTEMPT.search(name)
    s3_name = ATTEMPT.sub("", name, count=1)
    sharded = conventions.artifacts.shards.search(s3_name)
    parts = sharded.groupdict() if sharded else {}
    shard = parse_small_int(parts.get("shard"))
    num_shards = parse_small_int(parts.get("num_shards"))
    if shard is None or (num_shards is not None and shard > num_shards):
        parts = {}
        shard = None
        num_shards = None
    return ArtifactName(
        kind=_kind(name, conventions.artifacts),
        s3_name=s3_name,
        attempt=int(attempt["attempt"]) if attempt else None,
        numbers=numbers_in(s3_name),
        config=parts.get("config"),
        shard=shard,
        num_shards=num_shards,
    )


def numbers_in(text: str) -> tuple[int, ...]:
    """Return the runs of digits that could be job ids, in order."""
    return tuple(int(digits) for digits in POSSIBLE_ID.findall(text))


def _kind(name: str, rules: ArtifactConventions) -> ArtifactKind:
    """Return the kind whose patterns are the first to match the name."""
    kinds = (
        (rules.certain_reports, ArtifactKind.REPORTS),
        (rules.never, ArtifactKind.OTHER),
        (rules.usage, ArtifactKind.USAGE),
        (rules.reports, ArtifactKind.REPORTS),
    )
    return next((kind for patterns, kind in kinds if patterns.search(name)), ArtifactKind.OTHER)
