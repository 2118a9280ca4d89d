import pytest

from hud.bisection.models import Bisection
from hud.bisection.queries.status import bisection_status
from hud.bisection.services.automation import save_settings
from hud.bisection.services.bisections import request_bisection
from hud.bot.models import BotAction, BotCommand
from hud.bot.services.settings import save_bot_settings
from hud.ci.queries.selections import Selection
from hud.simulator.formats import job_log
from hud.sync.services.repositories import remove_repository
from hud.triage.models import Incident
from hud.triage.queries.advice import advise_on_incident
from hud.triage.queries.incidents import incident_summary
from hud.triage.queries.test_states import failing_tests
from hud.triage.services.changes import request_reanalysis
from tests.support.clock import NOW, ago
from tests.support.histories import add_shard
from tests.support.regressions import WORKFLOW, WORKFLOW_PATH, BrokenTrunk
from tests.support.work import drain


def bisect(incident, budget=None):
    bisection = request_bisection(incident, "kim", budget)
    drain()
    bisection.refresh_from_db()
    incident.refresh_from_db()
    return bisection


def advice(incident):
    return advise_on_incident(incident_summary(incident))


@pytest.mark.slow
def test_it_finds_the_culprit_past_a_flake_a_failed_build_and_a_lost_runner(world, github, switch_on, wait):
    trunk = BrokenTrunk(world, suspects=8, culprit=7)
    trunk.mishaps = ["flake", "build", "lost"]
    incident = switch_on()
    [before] = failing_tests(Selection.latest(incident.repository))
    plan = bisection_status(incident).plan
    assert (plan.is_filtered, plan.gpu_hours_per_run) == (True, pytest.approx(0.2))
    github.fail("add_comment", "answer_lost")

    bisection = bisect(incident)
    wait(minutes=1)

    culprit, parent = trunk.commits[7].sha, trunk.commits[6].sha
    assert (bisection.state, bisection.cause, bisection.culprit_sha) == ("finished", "code", culprit)
    assert f"and its parent {parent[:7]} passed" in bisection.reason
    assert trunk.tested[0] < 7
    assert [(step["outcome"], step["note"]) for step in bisection.steps[:3]] == [
        ("failed", ""),
        ("discounted", "The build failed"),
        ("discounted", "The runner was lost"),
    ]
    assert bisection.gpu_hours == pytest.approx(0.2 * (len(trunk.runs) - 2) + 1 / 60)
    assert [len(pull.comments) for pull in trunk.pulls[1:]] == [0, 0, 0, 0, 0, 0, 1, 0]
    assert f"git revert {culprit}" in trunk.pulls[7].comments[0].body
    assert set(BotAction.objects.values_list("actor", "state")) == {("kim", "done")}
    assert not [name for name in world.branches if name.startswith("gpu-hud/")]

    # Its runs change nothing that trunk's own have shown, and its finding outlives a rebuild.
    request_reanalysis(incident.repository)
    drain()
    [after] = failing_tests(Selection.latest(incident.repository))
    assert (after.state, after.runs, after.failures) == (before.state, before.runs, before.failures)
    incident = Incident.objects.get(kind="regression")
    assert (incident.state, incident.failed_job_count) == ("open", 2)
    assert (incident.suspect_commits, incident.confirmed) == ([culprit], True)
    assert advice(incident).next_step == f"Revert or fix {culprit[:7]}."


@pytest.mark.slow
def test_after_a_new_rocm_the_last_good_commit_runs_first_and_shows_the_environment(world, switch_on):
    trunk = BrokenTrunk(world, culprit=0, new_environment={"rocm": "7.1.0"})
    incident = switch_on()
    bisection = bisect(incident)
    assert set(trunk.tested) == {0}
    assert (bisection.cause, incident.suspect_commits) == ("environment", [])
    assert bisection.reason.endswith("ROCm changed from 7.0.2 to 7.1.0.")
    assert advice(incident).whose == "environment"
    assert not any(pull.comments for pull in trunk.pulls[1:])


def test_a_pass_with_the_old_driver_does_not_clear_the_new_one(world, switch_on):
    trunk = BrokenTrunk(world, suspects=2, culprit=2, new_environment={"driver": "6.14.0"})
    incident = switch_on()
    trunk.environment["driver"] = "6.12.12"
    bisection = bisect(incident, budget=0.3)
    assert [step["note"] for step in bisection.steps] == ["Passed with the old driver"]


@pytest.mark.slow
def test_a_result_from_a_suspect_host_is_discounted(world, switch_on):
    trunk = BrokenTrunk(world, suspects=3, culprit=3)
    hang = job_log("HW Exception by GPU node-2 (Agent handle: 0x1) reason :GPU Hang", exit_code=134)
    for hours, commit in enumerate(trunk.commits * 2):
        run = world.add_run(commit, workflow="smoke", at=ago(hours=15 - hours))
        for host in (2, 3, 4):
            outcome = {"conclusion": "failure", "log": hang} if host == 4 else {}
            add_shard(world, run, 1 + (host + hours) % 3, 3, runner=f"example-mi250-0{host}", **outcome)
    trunk.mishaps = ["flake"]
    bisection = bisect(switch_on())
    first = bisection.steps[0]
    assert (first["host"], first["note"]) == ("example-mi250-04", "The test failed on a suspect host")
    assert bisection.culprit_sha == trunk.commits[3].sha

    remove_repository(bisection.repository)
    assert not Bisection.objects.exists()


@pytest.mark.slow
def test_it_stops_before_it_passes_its_budget_and_a_later_one_goes_on(world, switch_on):
    trunk = BrokenTrunk(world, suspects=4, culprit=2, workflow=WORKFLOW.replace("tests-to-include", "other"))
    incident = switch_on()
    first = bisect(incident, budget=1.5)
    assert (first.state, first.gpu_hours, [run.inputs for run in trunk.runs]) == ("stopped", 1, [{}])
    assert first.reason == "Over budget: the next run needs about 1.0 GPU-hours, and 0.5 of 1.5 are left."
    second = bisect(incident)
    assert second.culprit_sha == trunk.commits[2].sha
    assert second.steps[0] == first.steps[0]


def test_it_waits_at_the_daily_cap_and_switching_it_off_stops_it(world, switch_on, wait):
    trunk = BrokenTrunk(world)
    incident = switch_on(runs_per_day=1)
    bisection = bisect(incident)
    assert (bisection.state, len(trunk.runs)) == ("running", 1)
    assert "daily cap of 1" in bisection.reason
    wait(days=1)
    assert len(trunk.runs) == 2
    save_settings(incident.repository, mode="off")
    wait(days=1)
    assert (Bisection.objects.get().reason, len(trunk.runs)) == ("Bisection was switched off.", 2)
    with pytest.raises(ValueError, match="Bisection is off"):
        request_bisection(incident, "kim")


def test_an_old_commit_without_the_trigger_leads_to_commands(world, switch_on):
    trunk = BrokenTrunk(world, suspects=2, culprit=2)
    world.contents_at[trunk.commits[1].sha] = {WORKFLOW_PATH: "on: push\njobs: {}"}
    bisection = bisect(switch_on())
    assert (bisection.state, trunk.runs) == ("by_hand", [])
    assert bisection.reason == f"rocm.yml at {trunk.commits[1].sha[:7]} has no workflow_dispatch trigger."


@pytest.mark.slow
def test_the_rule_bisects_what_fails_after_it_is_switched_on_while_the_bot_is_on(world, switch_on, wait, sync):
    trunk = BrokenTrunk(world, suspects=2, culprit=1)
    repository = switch_on(mode="automatic").repository
    save_bot_settings(repository, mode="on", commands=["revert"])
    save_settings(repository)
    drain()
    assert not Bisection.objects.exists()
    trunk.run(world.add_run(trunk.commits[-1], workflow="rocm", event="schedule", at=NOW), broken=True)
    wait(hours=2)
    sync()
    assert Bisection.objects.values_list("actor", "culprit_sha").get() == ("", trunk.commits[1].sha)
    sync()
    assert "`@gpu-hud revert`" in trunk.pulls[1].comments[-1].body
    assert not BotCommand.objects.exists()


def test_it_stops_when_trunk_passes_again(world, switch_on, wait, sync):
    trunk = BrokenTrunk(world)
    trunk.run(world.add_run(world.add_commit(ago(hours=9)), workflow="rocm"), broken=True)
    trunk.mishaps = ["slow"]
    bisection = bisect(switch_on())
    trunk.run(world.add_run(world.add_commit(ago(hours=3)), workflow="rocm"), broken=False)
    sync()
    wait(minutes=1)
    bisection.refresh_from_db()
    assert (bisection.state, bisection.reason) == ("stopped", f"Incident {bisection.incident_id} is resolved.")
