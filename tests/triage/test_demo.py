"""The simulated demo, from GitHub's responses to verdicts, against what was planted in it."""

from datetime import UTC, datetime, timedelta

import pytest

from hud.ci.queries.selections import Selection
from hud.core.analysis.verdicts import Verdict
from hud.simulator.demo import demo_world
from hud.triage.queries.hosts import host_summaries
from hud.triage.queries.incidents import incident_summaries
from hud.triage.queries.jobs import listed_jobs, verdict_of

pytestmark = pytest.mark.slow

END = datetime(2025, 6, 6, 12, tzinfo=UTC)


@pytest.fixture
def world():
    return demo_world(END)


def test_the_demos_verdicts_hosts_and_regressions_are_the_planted_ones(world, sync):
    # Out of focus, only failed jobs are read. That is quick, and leaves passes to be presumed.
    repository = sync(END - timedelta(days=15), workflows=["*rocm*"], focus=["navi31"])
    truth = world.truth
    selection = Selection.latest(repository)

    failed = listed_jobs(repository).filter(failed=True)
    # A Jenkins build that is known only from a comment has no log to excuse it.
    assert {verdict_of(job)[0] for job in failed.filter(id__lt=0)} == {Verdict.UNKNOWN}
    given = [(verdict_of(job)[0], truth.jobs[job.id].verdicts) for job in failed.filter(id__gt=0)]
    assert all(verdict.blocks for verdict, fair in given if all(Verdict(each).blocks for each in fair))
    assert sum(verdict in fair for verdict, fair in given) >= 0.9 * len(given) > 50

    suspects = {host.name for host in host_summaries(selection) if host.state == "suspect"}
    assert suspects == set(truth.bad_hosts)

    regressions = [item.incident for item in incident_summaries(selection, kind="regression")]
    for planted in truth.regressions:
        [incident] = [item for item in regressions if set(item.tests) & set(planted.tests)]
        assert planted.culprit in incident.suspect_commits
        assert incident.state == ("resolved" if planted.fixed_by else "open")
