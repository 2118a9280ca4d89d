"""How a result looks: a shape, a colour (its CSS class) and words, so that colour never stands alone."""

from typing import NamedTuple

from ingest.records.results import Outcome


class Mark(NamedTuple):
    """A result's icon, its short name, and its tooltip."""

    glyph: str
    name: str
    meaning: str


MARKS = {
    "new": Mark("✕", "new", "failed: the evidence points to this change"),
    "unknown": Mark("?", "unknown", "failed: too little evidence of why"),
    "broken_trunk": Mark("B", "broken trunk", "failed: trunk was already broken"),
    "flaky": Mark("F", "flaky", "failed: it comes and goes without this change"),
    "infra": Mark("I", "infra", "failed: the machine, network or CI service"),
    "unstable": Mark("U", "unstable", "failed: a waiver covers this job"),
    "missing": Mark("!", "missing shard", "a shard is missing from the run"),
    "unclear": Mark("◇", "no result", "GitHub gave no result that is understood"),
    "running": Mark("◐", "running", "running"),
    "queued": Mark("○", "queued", "queued"),
    "cancelled": Mark("⊘", "cancelled", "cancelled"),
    "rerun": Mark("↻", "passed on a re-run", "passed when run again"),
    "passed": Mark("✓", "passed", "passed"),
    "skipped": Mark("\N{EN DASH}", "skipped", "skipped"),
    "failed": Mark("✕", "failed", "failed"),
    "retried": Mark("↻", "passed on a retry", "failed, then passed on a retry"),
    "disabled": Mark("⊘", "disabled", "disabled by an issue"),
    "broken": Mark("✕", "broken", "it fails on every trunk commit"),
    "unsteady": Mark("F", "flaky", "it fails on and off"),
    "host_specific": Mark("H", "host-specific", "it fails on one host only"),
    "healthy": Mark("✓", "healthy", "nothing points to a fault"),
    "suspect": Mark("!", "suspect", "it fails more than its jobs predict"),
    "not_comparable": Mark("◇", "not comparable", "nothing else runs the same work"),
    "warning": Mark("!", "warning", "something needs a look"),
    "silent": Mark("!", "silent", "it has stopped taking jobs while its pool runs them"),
    "slow": Mark("!", "slow", "its tests take longer than on its peers"),
    "idle": Mark("·", "idle", "it has had no job for days"),
    "recovered": Mark("✓", "recovered", "it was suspect, and its incident is resolved"),
    "requested": Mark("◐", "drain requested", "a drain was asked for, and is not confirmed"),
    "drained": Mark("⊘", "drained", "taken out of service"),
    "burn_in": Mark("◐", "burn-in", "out of service, and running the tests that failed there"),
    "returned": Mark("✓", "returned", "back in service"),
    "absent": Mark("·", "not run", "not run"),
}
RESULT_MARKS = {
    Outcome.SKIPPED: "skipped",
    Outcome.DISABLED: "disabled",
    Outcome.PASSED: "passed",
    Outcome.FLAKY: "retried",
    Outcome.FAILED: "failed",
}
