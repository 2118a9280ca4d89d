"""The backtest: verdicts with no hindsight, scored by what happened later."""

import io
import json

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from hud.ci.models import Commit, PullRequest
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Work
from hud.triage.analysis.outcomes import LaterOutcome
from hud.triage.analysis.scores import Backtest, BacktestCase, Judge
from hud.triage.models import BacktestJob, FailureVerdict, MachineFinding, Waiver
from hud.triage.services.backtest.past import FinishedJobs, PastFleet, judge_at_the_time
from hud.triage.services.changes import request_reanalysis
from hud.triage.services.overrules import overrule_verdict
from tests.support.pages import headline_of, text_of
from tests.support.scenes import FLAKE, HANG, A, B, Error, sha
from tests.support.work import drain

PAGE = "/repos/example/torch/track-record"
LINT = Error(None, "<path>/util.py:<n>:<n>: F401 unused import", "lint")


def backtest(scene, *options):
    out = io.StringIO()
    call_command("backtest", scene.name, *options, stdout=out)
    return json.loads(out.getvalue()) if "--json" in options else out.getvalue()


def cases(scene, level="failures"):
    return {case["job"]: case for case in backtest(scene, "--json")[level]["cases"]}


def at_the_time(scene, job):
    jobs = FinishedJobs(scene.repository)
    whole, _ = judge_at_the_time(jobs, PastFleet(jobs), *jobs.of([job]))
    return whole.verdict, whole.reason


def land(scene, number, position):
    scene.land(position)
    Commit.objects.filter(sha=sha(position)).update(pull=number)
    PullRequest.objects.filter(number=number).update(head_sha=f"head{number}")


def waive(scene, opened_at, **fields):
    Waiver.objects.create(repository=scene.repository, test=A, owner="kim", opened_at=opened_at, **fields)


def later_flakes(scene, job):
    scene.trunk("F.F.", start=6)


def a_rerun(scene, job):
    scene.pull(1, 3, at=6)


def a_trunk_run_that_began_before_and_ended_after(scene, job):
    scene.run(3, Error(), completed_at=scene.time(9))


def its_landing(scene, job):
    land(scene, 1, 6)
    scene.trunk("FF", start=6)


def a_waiver(scene, job):
    waive(scene, scene.time(6))
    request_reanalysis(scene.repository)


def an_overrule(scene, job):
    overrule_verdict(scene.get(job).failures.get(), "flaky", "Seen locally.", "kim")


def other_pull_requests(scene, job):
    for number in (2, 3, 4):
        scene.pull(number, 3, Error(), at=6)


@pytest.mark.parametrize(
    "event",
    [
        later_flakes,
        a_rerun,
        a_trunk_run_that_began_before_and_ended_after,
        its_landing,
        a_waiver,
        an_overrule,
        other_pull_requests,
    ],
)
def test_later_history_changes_the_stored_verdict_but_not_the_one_at_the_time(scene, event):
    scene.trunk("....")
    job = scene.pull(1, 3, Error())
    live = scene.judged(job)
    assert at_the_time(scene, job) == live
    event(scene, job)
    assert scene.judged(job) != live
    assert at_the_time(scene, job) == live


def test_a_later_fix_by_a_revert_is_not_known(scene):
    scene.trunk("..FF")
    job = scene.pull(1, 3, Error())
    live = scene.judged(job)
    scene.land(6, messages={6: f"This reverts commit {sha(2)}."})
    scene.run(6)
    assert "fixed on main" in scene.judged(job)[1]
    assert at_the_time(scene, job) == live


def test_another_pull_request_is_not_known_to_have_landed_before_it_did(scene):
    scene.trunk("....")
    for number in (2, 3):
        scene.pull(number, 3, Error())
    job = scene.pull(1, 3, Error(), at=5)
    live = scene.judged(job)
    land(scene, 2, 7)
    scene.run(7)
    assert (live[0], scene.verdict(job), at_the_time(scene, job)) == ("unknown", "flaky", live)


def test_a_host_is_suspect_only_from_the_failures_that_it_has_had_so_far(scene):
    for position in range(8):
        for host in "abcde":
            scene.run(position, host=host)
    jobs = [scene.pull(number, number, HANG, host="bad") for number in range(1, 7)]
    assert [scene.verdict(job) for job in jobs] == ["infra"] * 6
    assert MachineFinding.objects.exists()
    assert at_the_time(scene, jobs[0])[0] != "infra"
    MachineFinding.objects.all().delete()
    FailureVerdict.objects.all().delete()
    assert at_the_time(scene, jobs[-1])[0] == "infra"


def test_a_waiver_counts_if_it_was_open_then(scene):
    scene.trunk("....")
    job = scene.pull(1, 3, Error())
    waive(scene, scene.time(0), closed_at=scene.time(9))
    assert at_the_time(scene, job)[0] == "unstable"


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        ("....", ".", "passed_on_trunk"),
        ("....", "FF", "broke_trunk"),
        ("..FF", "FF", "trunk_had_it"),
        (".F..", "F.", "trunk_had_it"),
        ("....", "F.", None),
        (".F..", "FFF", None),
        ("....", "", None),
    ],
)
def test_a_landing_is_read_from_the_runs_on_either_side_of_it(scene, before, after, outcome):
    scene.trunk(before)
    job = scene.pull(1, 3, Error())
    land(scene, 1, 6)
    scene.trunk(after, start=6)
    assert cases(scene).get(job, {}).get("outcome") == outcome


def test_a_flake_that_was_really_a_break_is_listed_with_its_link(scene):
    scene.trunk(".F..F..", FLAKE)
    job = scene.pull(1, 6, FLAKE)
    land(scene, 1, 8)
    scene.run(8, FLAKE)
    scene.land(9, messages={9: f"This reverts commit {sha(8)}."})
    scene.run(9)
    case = cases(scene)[job]
    assert (case["outcome"], case["grade"]) == ("reverted", "break_excused")
    assert case["verdicts"] == {"gpu_hud": "flaky", "baseline": "new"}
    assert f"Real breaks missed, in 1 job\n  #1 http://127.0.0.1:8000/example/torch/job/{job}" in backtest(scene)


def test_a_push_that_did_not_land_is_not_cleared_by_the_one_that_did(scene):
    scene.trunk("....")
    once = scene.pull(1, 3, Error(), head="first")
    lint = scene.pull(1, 3, LINT, head="first", lane="lint")
    scene.pull(1, 3, at=5)
    scene.pull(1, 3, at=5, lane="lint")
    land(scene, 1, 6)
    scene.run(6)
    assert {job: case["outcome"] for job, case in cases(scene).items()} == {lint: "fixed_by_push"}
    assert once not in cases(scene, "jobs")


def test_reruns_and_overrules_are_outcomes_and_unknown_is_never_right(scene):
    scene.trunk("....")
    rerun = scene.pull(1, 3, Error())
    scene.pull(1, 3, at=6)
    overruled = scene.pull(2, None, Error(B, "KeyError"))
    overrule_verdict(scene.triage().get(overruled), "new", "It is the change.", "kim")
    result = backtest(scene, "--json")["failures"]
    assert [(case["job"], case["outcome"], case["grade"]) for case in result["cases"]] == [
        (rerun, "passed_on_rerun", "innocent_blamed"),
        (overruled, "overruled_as_new", "unknown"),
    ]
    assert {judge: score["right"] for judge, score in result["scores"].items()} == {"gpu_hud": 0, "baseline": 1}


def test_a_job_is_innocent_only_if_all_its_failures_are(scene):
    scene.trunk("....")
    job = scene.pull(1, 3, Error(), Error("test_ops.py::TestOps::test_y"))
    land(scene, 1, 6)
    scene.run(6)
    assert (cases(scene)[job]["subject"], cases(scene, "jobs")) == ("test_nn.py", {})


def test_the_baseline_takes_the_last_trunk_run_that_had_ended(scene):
    scene.trunk("..F")
    scene.run(3, completed_at=scene.time(9))
    job = scene.pull(1, 3, Error())
    scene.pull(1, 3, at=6)
    assert cases(scene)[job]["verdicts"]["baseline"] == "broken_trunk"


def test_the_command_only_reads_and_gives_no_percentage_for_a_few_cases(scene):
    scene.trunk("....")
    scene.pull(1, 3, Error())
    scene.pull(1, 3, at=6)
    with CaptureQueriesContext(connection) as queries:
        text = backtest(scene)
    ours = [query["sql"] for query in queries if "hud_" in query["sql"]]
    assert {sql.split()[0] for sql in ours} == {"SELECT"}
    assert not [sql for sql in ours if "verdict" in sql.replace("drciverdict", "").split("FROM")[-1].split("WHERE")[0]]
    assert (text.startswith("Too few cases to say: 1 in 1 pull request"), "%" in text) == (True, False)
    assert backtest(scene, "--json")["failures"]["scores"]["gpu_hud"]["right_percent"] is None


@pytest.mark.parametrize(("count", "pulls", "percent"), [(30, 10, 96), (29, 10, None), (30, 9, None)])
def test_a_percentage_needs_enough_cases_and_pull_requests(count, pulls, percent):
    verdicts = [dict.fromkeys(Judge, Verdict.FLAKY if index else Verdict.UNKNOWN) for index in range(count)]
    failures = [
        BacktestCase(index, index % pulls, "", LaterOutcome.PASSED_ON_RERUN, verdicts[index], "")
        for index in range(count)
    ]
    result = Backtest(count, failures)
    assert (result.comparisons[0].scores[0].right_percent, "%" in result.headline) == (percent, bool(percent))


@pytest.fixture
def blamed(scene):
    """Two jobs that were blamed, and then passed when run again."""
    scene.trunk("....")
    jobs = [scene.pull(number, 3, Error(test)) for number, test in ((1, A), (2, B))]
    for number in (1, 2):
        scene.pull(number, 3, at=6)
    drain()
    return jobs


def test_the_page_has_a_worker_store_what_the_command_prints(scene, blamed, client):
    assert headline_of(client.get(PAGE)) == "2 failed jobs on PRs are being backtested."
    drain()
    page = client.get(PAGE)
    assert backtest(scene).startswith(headline_of(page))
    assert "Changes wrongly blamed 2" in text_of(page)
    assert all(f'href="/example/torch/job/{job}"' in page.text for job in blamed)
    assert not Work.objects.filter(kind="backtest").exists()


def test_the_page_follows_an_overrule_and_renews_an_old_result(scene, blamed, client):
    def headline_after_work():
        client.get(PAGE)
        drain()
        return headline_of(client.get(PAGE))

    assert "0 of 0 real breaks" in headline_after_work()
    overrule_verdict(scene.get(blamed[0]), "new", "It made the test flaky.", "kim")
    assert "0 of 1 real break" in headline_after_work()
    BacktestJob.objects.update(made_at=scene.start, failures=[])
    assert "0 of 1 real break" in headline_after_work()


def test_a_long_backtest_goes_on_where_it_paused(scene, blamed, client, monkeypatch):
    monkeypatch.setattr("hud.triage.services.backtest.refreshing.TIME_SLICE_SECONDS", 0)
    client.get(PAGE)
    drain()
    assert "This leaves out 1 job so far" in text_of(client.get(PAGE))
    Work.objects.update(due_at=scene.start)
    drain()
    assert "leaves out" not in text_of(client.get(PAGE))
