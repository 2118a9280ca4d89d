import pytest

from hud.bisection.models import Dispatch
from hud.bisection.services.dispatching import CappedError, request_dispatch
from hud.bot.models import BotAction
from hud.bot.services.cancelling import cancel_one
from hud.ci.models import Job, Run
from hud.triage.queries.commits import commit_results
from ingest.parsers.dispatch_triggers import DispatchTrigger, read_dispatch_trigger
from tests.support.histories import requests_to
from tests.support.regressions import TEST, WORKFLOW, BrokenTrunk
from tests.support.work import drain


@pytest.fixture
def trunk(world):
    return BrokenTrunk(world, suspects=2, culprit=2)


@pytest.fixture
def ask(trunk, switch_on):
    repository = switch_on(runs_per_day=2).repository

    def ask(position=1):
        job = Job.objects.filter(failed=True).first()
        sha = trunk.commits[position].sha
        return request_dispatch(repository, job, sha, purpose="try", actor="kim", reason="To see", tests=[TEST])

    return ask


def our_branches(world):
    return [name for name in world.branches if name.startswith("gpu-hud/")]


def test_a_run_gets_its_own_branch_until_it_ends_and_is_no_result_of_its_commit(world, trunk, ask, wait):
    trunk.mishaps = ["slow"]
    dispatch = ask()
    drain()
    [run] = trunk.runs
    assert (run.commit, run.inputs) == (trunk.commits[1], {"tests-to-include": "test_nn"})
    assert our_branches(world) == [run.branch]
    assert BotAction.objects.values_list("kind", "actor", "state").get() == ("dispatch", "kim", "done")
    wait(hours=1)
    wait(minutes=1)
    assert not our_branches(world)
    assert Run.objects.get(pk=run.id).conclusion == "success"
    assert not commit_results(dispatch.repository, run.commit.sha).jobs


@pytest.mark.parametrize(("fault", "requests"), [("answer_lost", 1), ("bad_gateway", 2), ("secondary_limit", 2)])
def test_a_failed_request_leads_to_one_run(github, trunk, ask, wait, fault, requests):
    github.fail("dispatch", fault)
    ask()
    drain()
    for _ in range(2):
        wait(minutes=3)
    assert (len(trunk.runs), len(requests_to(github, "dispatch"))) == (1, requests)
    assert Dispatch.objects.get().run_id == trunk.runs[0].id


def test_a_refusal_is_logged_and_a_cancelled_or_capped_run_is_not_sent(world, github, trunk, ask):
    github.fail("create_ref", "forbidden")
    ask()
    cancelled = ask()
    cancel_one(cancelled.repository, "action", cancelled.action_id, "kim")
    with pytest.raises(CappedError, match="daily cap of 2"):
        ask()
    drain()
    refused, _, capped = BotAction.objects.order_by("id")
    assert (refused.state, capped.state) == ("dropped", "capped")
    assert "needs write access to Contents and Workflows" in refused.outcome
    assert not trunk.runs
    assert not our_branches(world)


def test_a_run_waits_for_one_of_its_commit_that_it_could_cancel(world, trunk, ask, wait, sync):
    world.contents_at[trunk.commits[1].sha] = {
        ".github/workflows/rocm.yml": WORKFLOW.replace("github.ref_name", "github.sha")
    }
    job = world.add_job(world.add_run(trunk.commits[1], workflow="rocm"), status="in_progress")
    sync()
    ask()
    wait(minutes=1)
    assert not trunk.runs
    job.status = None
    wait(hours=6)
    wait(minutes=1)
    assert trunk.tested == [1]


JOBS = "\njobs: {test: {runs-on: gpu}}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("on: workflow_dispatch" + JOBS, DispatchTrigger()),
        ("on: [push, workflow_dispatch]" + JOBS, DispatchTrigger()),
        ("\ufeff'on':\r\n  workflow_dispatch:\r\n    inputs:" + JOBS, DispatchTrigger()),
        (
            "on: {workflow_dispatch: {inputs: {a: , b: {required: true}, c: {required: true, default: x}}}}" + JOBS,
            DispatchTrigger(["a", "b", "c"], ["b"]),
        ),
        (
            "on: workflow_dispatch\nconcurrency: ${{ github.event.pull_request.number || github.sha }}" + JOBS,
            DispatchTrigger(shares_group_by_commit=True),
        ),
    ],
)
def test_a_trigger_is_read_in_each_way_of_writing_it(text, expected):
    trigger = read_dispatch_trigger(text.encode())
    assert (list(trigger.inputs), list(trigger.required), trigger.shares_group_by_commit, trigger.problem) == (
        list(expected.inputs),
        list(expected.required),
        expected.shares_group_by_commit,
        "",
    )


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "does not exist"),
        ("on: push" + JOBS, "has no workflow_dispatch trigger"),
        ("on: [workflow_dispatch", "is not a valid workflow"),
        ("on: workflow_dispatch\nconcurrency: ${{ github.workflow }}-${{ github.ref_type }}" + JOBS, "could cancel"),
        ("on: workflow_dispatch\njobs: {test: {concurrency: {group: gpu}}}", "could cancel"),
        ("on: {workflow_dispatch: {inputs: {rocm: {required: true}}}}" + JOBS, "requires the input rocm"),
    ],
)
def test_a_workflow_that_cannot_be_dispatched_safely_says_why(text, problem):
    assert problem in read_dispatch_trigger(text.encode()).problem_with({})
