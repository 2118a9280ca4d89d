"""How a result looks: a shape, a colour (its CSS class) and words, so that colour never stands alone."""

from typing import NamedTuple

from hud.ui.views.glossary import GLOSSARY
from ingest.records.results import Outcome


class Mark(NamedTuple):
    """A result's icon, its short name, and its tooltip."""

    glyph: str
    name: str
    meaning: str


MARKS = {
    "new": Mark("✕", "new", "failed: likely caused by this change"),
    "unknown": Mark("?", "unknown", "failed: cause unknown"),
    "broken_trunk": Mark("B", "broken trunk", "failed: trunk was already broken"),
    "flaky": Mark("F", "flaky", "failed: also flakes without this change"),
    "infra": Mark("I", "infra", "failed: the machine, network or CI service"),
    "unstable": Mark("W", "waived", GLOSSARY["waived"]),
    "missing": Mark("!", "missing shard", "a shard is missing from the run"),
    "unclear": Mark("◇", "no result", "GitHub reported an unknown result"),
    "running": Mark("◐", "running", "running"),
    "queued": Mark("○", "queued", "queued"),
    "cancelled": Mark("⊘", "cancelled", "cancelled"),
    "rerun": Mark("↻", "passed on a re-run", "passed when run again"),
    "passed": Mark("✓", "passed", "passed"),
    "skipped": Mark("\N{EN DASH}", "skipped", "skipped"),
    "failed": Mark("✕", "failed", "failed"),
    "retried": Mark("↻", "passed on a retry", "failed, then passed on a retry"),
    "disabled": Mark("⊘", "disabled", "disabled by an issue"),
    "broken": Mark("✕", "broken", "fails on every trunk commit"),
    "unsteady": Mark("F", "flaky", "fails and passes on the same code"),
    "host_specific": Mark("H", "host-specific", "fails on one host only"),
    "healthy": Mark("✓", "healthy", "no sign of a fault"),
    "suspect": Mark("!", "suspect", "fails more jobs than other hosts on the same work"),
    "not_comparable": Mark("◇", "not comparable", "nothing else runs the same work"),
    "warning": Mark("!", "warning", "something needs a look"),
    "silent": Mark("!", "silent", "takes no jobs, while its pool does"),
    "slow": Mark("!", "slow", "runs tests more slowly than other hosts"),
    "idle": Mark("·", "idle", "no job for days"),
    "recovered": Mark("✓", "recovered", "was suspect; the incident is resolved"),
    "requested": Mark("◐", "drain requested", "drain requested, not yet confirmed"),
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
