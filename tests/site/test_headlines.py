"""No page opens with a tick above a failing row. Nothing in this history gets fixed, so every failure is current."""

import re
from itertools import product

import pytest

from hud.ci.models import Commit, Failure, Job, Lane, Pack, PullRequest, Run
from hud.mail.models import ReportFilter
from hud.mail.services.reports import preview_report
from hud.simulator.formats import job_log
from hud.simulator.formats.image_build import image_build_log
from hud.triage.models import Incident
from tests.support.clock import ago
from tests.support.histories import MI200, MI300, add_shard
from tests.support.pages import HEADLINE
from tests.support.releases import RELEASE, TEST, backport_pull, run_test
from tests.support.routes import routes

GREEN = re.compile(r'class="mark (?:passed|healthy|recovered)"')
FAILING = re.compile(
    r'class="(?:mark |count )?(?:new|unknown|broken_trunk|flaky|infra|unstable|missing|failed|broken|suspect|bad)"'
)
LEGEND = re.compile(r'<p class="legend">.*?</p>', re.DOTALL)
SELECTIONS = ({"gpu": "all"}, {"gpu": "mi200"}, {"gpu": "mi300"}, {"config": "slow"}, {"branch": RELEASE}, {"days": 1})
TAG = "pytorch-nightly-abcdef01-rocm7.1.0-ubuntu24.04-py{}-gfx950-dcgpu"


def failing(text):
    return {"conclusion": "failure", "log": job_log(text, exit_code=1)}


def write_history(world):
    """Each fault is of a kind that its page's headline could overlook."""
    for hours in (30, 20, 10):
        commit = world.add_commit(ago(hours=hours))
        run_test(world, commit, ".", runner="host-a")
        run = world.add_run(commit, workflow="periodic")
        add_shard(world, run, 1, 1, pool=MI300, **(failing("KeyError: 'x'") if hours < 30 else {}))
    outage = failing("docker: Error response from daemon: No space left on device")
    add_shard(world, world.add_run(commit, workflow="slow"), 1, 1, config="slow", **outage)
    inheriting = world.add_pull(ago(hours=8))
    run = world.add_run(inheriting.head, pull=inheriting, workflow="periodic")
    add_shard(world, run, 1, 1, pool=MI300, **failing("KeyError: 'x'"))
    ignoring = world.add_pull(ago(hours=7))
    run_test(world, ignoring.head, "F", pull=ignoring).conclusion = "success"

    run = world.add_run(world.add_commit(ago(hours=9), branch=RELEASE), branch=RELEASE)
    world.add_job(run, "build", **failing("error: no compiler"))
    backport = backport_pull(world, ignoring, RELEASE)
    run_test(world, backport.head, "F", pull=backport)
    world.merge(backport, ago(hours=1))

    run = world.add_run(commit, workflow="Docker", event="workflow_dispatch")
    for python, error in (("3.13", "ImportError: x"), ("3.12", "")):
        log = image_build_log("docker.io/example/torch", TAG.format(python), error=error)
        world.add_job(run, python, conclusion="failure" if error else "success", log=log)
    world.add_job(world.add_run(commit, workflow="wheels", event="schedule"))


def values_of(repository):
    """The values to try for each parameter of a route. A page that none of them opens fails the test."""
    pack = Pack.objects.first()
    return {
        "owner": ["example"],
        "repo": ["torch"],
        "branch": ["main", RELEASE],
        "sha": Commit.objects.filter(trunkcommit__isnull=False).values_list("sha", flat=True).distinct(),
        "number": PullRequest.objects.values_list("number", flat=True),
        "run_id": Run.objects.filter(workflow="periodic").values_list("id", flat=True),
        "job_id": [
            Job.objects.filter(failed=True).first().id,
            *Job.objects.filter(report__failed=1).values_list("id", flat=True),
        ],
        "incident_id": Incident.objects.values_list("id", flat=True)[:1],
        "digest": [Failure.objects.first().digest],
        "report_id": {pack.report_id, preview_report(repository, ReportFilter()).pk},
        "file_id": [pack.file_id],
    }


def open_page(client, path):
    """Some pages name their subject in the query string. Returns it, with the response."""
    for subject in ({}, {"id": TEST}, {"id": Lane.objects.first().pk}, {"name": "host-a"}, {"name": MI200}):
        response = client.get(path, subject)
        if response.status_code != 404:
            break
    return subject, response


def headline_and_rest(response):
    is_page = response.status_code == 200 and response["Content-Type"].startswith("text/html")
    headline = HEADLINE.search(response.text) if is_page else None
    return (headline[2], LEGEND.sub("", response.text[headline.end() :])) if headline else ("", "")


@pytest.mark.slow
def test_no_page_has_a_green_headline_above_a_failing_row(world, sync, admin_client):
    write_history(world)
    values = values_of(sync())
    green, too_green, unopened = [], [], []
    for route in routes():
        if route.pattern.startswith(("api/", "accounts/")) or "csv" in route.pattern or "email" in route.pattern:
            continue
        statuses = set()
        for keys in product(*(values.get(name, [1]) for name in route.parameters)):
            path = route.path(dict(zip(route.parameters, keys, strict=True)))
            subject, response = open_page(admin_client, path)
            statuses.add(response.status_code)
            responses = [({}, response)]
            headline, rest = headline_and_rest(response)
            if 'class="mark' in headline and '<form class="filters" data-submit-on-change' in rest:
                responses += [(chosen, admin_client.get(path, subject | chosen)) for chosen in SELECTIONS]
            for chosen, response in responses:
                headline, rest = headline_and_rest(response)
                if GREEN.search(headline):
                    (too_green if FAILING.search(rest) else green).append((path, chosen))
        if statuses <= {404}:
            unopened.append(route.pattern)
    assert (too_green, unopened) == ([], [])
    assert ("/hud/example/torch/main", {"gpu": "mi300"}) not in green
    assert f"/example/torch/commit/{next(iter(world.branches['main'])).sha}" in dict(green)
