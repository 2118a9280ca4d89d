"""Whether a test has earned an issue, and whether one can be closed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from hud.bot.models import FlakyIssue
from hud.bot.services.issue_text import family_name, issue_title
from hud.ci.models import Failure, Job, conditions
from hud.ci.queries.selections import DEFAULT_LENGTH, Selection
from hud.core.models import Repository
from hud.triage.analysis.test_states import TestState
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import Cause
from hud.triage.analysis.waivers import matches_test
from hud.triage.models import Waiver
from hud.triage.queries.coverage import DisabledTest
from hud.triage.queries.test_states import TestSummary, states_of_test
from hud.triage.queries.waivers import open_waivers


@dataclass(frozen=True)
class FlakeEvidence:
    """The evidence for a flaky test's issue, or the objection to opening one."""

    flaky: Sequence[TestSummary]
    """One for each family on which it is flaky."""
    flakes: Sequence[Failure]
    """The latest first."""
    objection: str = ""
    """Why the test should have no issue. Empty if it should have one."""

    @property
    def gpus(self) -> list[str | None]:
        """The GPU families on which the test is flaky. None stands for no GPU."""
        return [item.gpu for item in self.flaky]

    @property
    def reason(self) -> str:
        """Why it counts as flaky on each family, for the bot's log."""
        return " ".join(f"{family_name(item.gpu)}: {item.assessment.reason}" for item in self.flaky)


def flake_evidence(repository: Repository, test: str, issue: FlakyIssue | None) -> FlakeEvidence:
    """Gather the evidence that a test is flaky. `issue` is the bot's earlier issue for it, if any."""
    selection = _selection(repository, issue if issue and not closed_at(issue) else None)
    states = states_of_test(selection, test)
    failures = Failure.objects.filter(
        conditions.not_from_fork("job__"),
        conditions.of_named_commit("job__"),
        repository=repository,
        test=test,
        **selection.during("happened_at"),
        judgement__cause=Cause.FLAKE,
    )
    flakes = list(failures.select_related("job__lane").order_by("-happened_at", "id"))
    candidates = [item for item in states if item.state == TestState.FLAKY]
    # An issue disables the test on trunk, and a fork can report whatever it likes.
    if candidates and len({flake.job.pull or flake.job_id for flake in flakes}) < THRESHOLDS.flakes:
        return FlakeEvidence([], [], "Too few flakes to disable the test, not counting pull requests from forks.")
    flaky = []
    for candidate in candidates:
        family_flakes = [flake for flake in flakes if flake.job.gpu == candidate.gpu]
        if not _on_one_host(family_flakes, selection):
            flaky.append(candidate)
    gpus = {item.gpu for item in flaky}
    if not flaky:
        by_host = candidates or any(item.state == TestState.HOST_SPECIFIC for item in states)
        return FlakeEvidence(
            [], [], "The test fails on one host only." if by_host else "The test is not flaky on any GPU family."
        )
    if not issue_title(test):
        return FlakeEvidence([], [], "A DISABLED issue can name only a test of the form file::Class::name.")
    other = _other_issue(repository, test, issue)
    if other:
        return FlakeEvidence([], [], f"Issue #{other} already disables the test.")
    return FlakeEvidence(flaky, [flake for flake in flakes if flake.job.gpu in gpus])


def _other_issue(repository: Repository, test: str, bot_issue: FlakyIssue | None) -> int | None:
    """Return the number of an open issue, other than the bot's, that already disables the test."""
    if bot_issue and not bot_issue.number:
        # The one that is there may be ours, with GitHub's answer lost.
        return None
    waivers = open_waivers(repository).filter(disables=True, test__endswith=test.rpartition("::")[2])
    numbers = (waiver.issue for waiver in waivers if matches_test(waiver.test, test))
    return next((number for number in numbers if not bot_issue or number != bot_issue.number), None)


def _on_one_host(flakes: Sequence[Failure], selection: Selection) -> bool:
    """Return whether there are no flakes, or all were on one host although other hosts run their lanes.

    Such flakes are too few to accuse the host, but they are no case against the test.
    """
    hosts = {flake.job.host for flake in flakes}
    if len(hosts) != 1 or None in hosts:
        return not hosts
    jobs = Job.objects.filter(lane__in={flake.job.lane_id for flake in flakes}, **selection.during("created_at"))
    return jobs.exclude(host=None).exclude(host__in=hosts).exists()


def closed_at(issue: FlakyIssue) -> datetime | None:
    """Return when the issue was closed, by the bot or by a person (which its waiver shows), or None if it is open."""
    waivers = Waiver.objects.filter(repository_id=issue.repository_id, issue=issue.number or 0)
    closed = waivers.filter(closed_at__gte=issue.written_at.replace(microsecond=0))
    return issue.closed_at or closed.values_list("closed_at", flat=True).first()


def recovery_text(repository: Repository, issue: FlakyIssue, disabled: Iterable[DisabledTest]) -> str | None:
    """Describe the passes that allow closing the issue, or return None until every family that flaked has them."""
    for item in disabled:
        if item.waiver.issue == issue.number and item.recovery.passes:
            return item.recovery.reason
    states = {item.gpu: item.assessment for item in states_of_test(_selection(repository, issue), issue.test)}
    if all(gpu in states and states[gpu].stopped and states[gpu].state == TestState.HEALTHY for gpu in issue.gpus):
        return " ".join(f"{family_name(gpu)}: {states[gpu].reason}" for gpu in issue.gpus)
    return None


def _selection(repository: Repository, issue: FlakyIssue | None) -> Selection:
    """Return the jobs in which a test's flakes count.

    An open issue is judged on everything since the flakes that opened it, so they cannot just age away.
    """
    latest = Selection.latest(repository)
    return replace(latest, since=min(latest.since, issue.opened_at - DEFAULT_LENGTH)) if issue else latest
