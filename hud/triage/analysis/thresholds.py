"""Every number that a verdict or an incident depends on."""

from dataclasses import dataclass
from datetime import timedelta

RULES_VERSION = 3
"""Stored with each verdict. Raise it when a rule or threshold changes."""


@dataclass(frozen=True)
class Thresholds:
    """The limits that the triage rules use. A "change" is one pull request or one trunk commit."""

    look_back: timedelta = timedelta(days=14)
    """A failure is judged on evidence from this long before its day..."""
    look_ahead: timedelta = timedelta(days=7)
    """...to this long after it."""
    nearby: timedelta = timedelta(days=3)
    """A trunk run this close to the merge base can speak for it."""
    oldest_base: timedelta = timedelta(days=45)
    """For an old merge base the evidence reaches further back, up to this."""
    most_failures: int = 500
    """Only this many of a job's failures count for or against its host."""

    flakes: int = 2
    """A failure is flaky once so many other authors and trunk commits had it, and one is known to be a flake."""
    other_authors: int = 3
    """If none is known to be, it must hit the pull requests of this many other authors."""
    roaming_tests: int = 3
    """A hang or crash that hit this many other tests, on as many trunk commits, is not pinned on a change."""
    repeat_chance: float = 0.01
    """A flake's excuse is withdrawn when its repeats on one pull request are less likely than this."""
    assumed_flake_rate: float = 0.2
    """The flake rate that `repeat_chance` is computed from when trunk never runs the test."""
    clean_runs: int = 20
    """A flake has stopped after at least this many clean runs..."""
    missed_flakes: float = 3
    """...in which, at the low end of its rate, it should have shown this many times."""

    broken_commits: int = 3
    """A test is broken after failing the same way on this many trunk commits in a row."""
    streak_chance: float = 0.001
    """A flaky test's streak is a regression when it is less likely than this."""

    host_failures: int = 3
    """No host is accused on fewer failures..."""
    host_changes: int = 2
    """...or on failures of fewer authors and trunk commits."""
    host_excess: float = 2
    """A suspect host fails at least this many times as often as expected."""
    host_discovery_rate: float = 0.05
    """The false discovery rate of the Benjamini-Hochberg correction across hosts."""
    confined_chance: float = 0.01
    """An error is specific to a host when its p-value, corrected for the number of comparisons, is below this."""

    outage_gap: timedelta = timedelta(hours=3)
    """Failures of the infrastructure that are closer than this are one event."""
    outage_lull: timedelta = timedelta(hours=12)
    """So are those up to this far apart, if no job passed between them."""
    outage_changes: int = 2
    """Other changes that must be hit at that time for an ambiguous error to count as an outage."""
    outage_jobs: int = 3
    """It takes this many jobs to open an outage's incident, and as many passing ones to resolve it."""
    recovery_jobs: int = 5
    """A host's incident is resolved after at least this many passing jobs."""
    quiet: timedelta = timedelta(days=14)
    """An incident that is not seen for this long is closed, and a recurrence opens another."""
    longest_pause: timedelta = timedelta(days=30)
    """But a regression goes on after this long if nothing passed in between."""
    sparse_commits: int = 60
    """If trunk tested fewer commits in `look_back` and `look_ahead`, it is too short to show a test's record..."""
    sparse_look_back: timedelta = timedelta(days=60)
    """...and a trunk failure is judged on this long before its day, in which a nightly job tests that many..."""
    sparse_window: timedelta = timedelta(days=30)
    """...and this long after it."""
    clean_trunk_runs: int = 30
    """If trunk ran a test this often without an error, pull requests alone do not show that the error is a flake."""
    changing_messages: int = 4
    """A test's exception is one error, whatever its message, once this many changes had as many messages."""
    class_excess: int = 5
    """An error fails far more tests than usual, of a class or of a job, when it fails over this many times as many."""
    full_disk_tests: int = 3
    """A disk is full when this many tests of a job say so. One alone may be a test of that very error."""
    burst_tests: int = 10
    """This many tests that fail in one job and then pass are one event, and none of them a flake."""


THRESHOLDS = Thresholds()
