"""The daily baseline and linked issues, against the local GitHub."""

from datetime import timedelta

import time_machine
from django.utils import timezone

from hud.ci.models import Job
from hud.parity.services.linked_issues import request_due_checks
from hud.simulator.formats import Case
from tests.support.clock import ago
from tests.support.histories import add_report, add_shard, requests_to
from tests.support.work import drain

TEST = "test_nn.py::TestNN::test_a"
CUDA = "linux-jammy-cuda13.0-py3.10-gcc11"


def add_commit(world, at, reason=None):
    """CUDA tests every commit, and MI200 only those with a `reason`."""
    commit = world.add_commit(at)
    trunk = world.add_run(commit, workflow="trunk")
    for prefix in (CUDA, f"{CUDA}-debug"):
        add_report(world, add_shard(world, trunk, 1, 1, pool="linux.g6.4xlarge.nvidia.gpu", prefix=prefix), TEST)
    if reason:
        job = add_shard(world, world.add_run(commit, workflow="rocm-mi200"), 1, 1)
        add_report(world, job, Case(TEST, "skipped", message=reason))
    return commit


def test_the_pytorch_preset_reads_one_cuda_run_a_day_and_flags_a_skip_whose_issue_closes(world, sync, github, client):
    world.name = "pytorch/pytorch"
    issue = world.add_issue(ago(days=9), "Hangs on MI200", closed_at=timezone.now() + timedelta(hours=5))
    reason = f"skipIfRocm: https://github.com/pytorch/pytorch/issues/{issue.number}"
    chosen = set()
    for days in (4, 3):
        midnight = ago(days=days).replace(hour=0)
        add_commit(world, midnight, reason)
        chosen.add(add_commit(world, midnight + timedelta(hours=4), reason).sha)
        add_commit(world, midnight + timedelta(hours=8))
    sync()
    assert sorted(Job.objects.filter(gpu="cuda").values_list("sha", flat=True)) == sorted(chosen)
    assert len(requests_to(github, "issue")) == 1
    result = client.get("/api/v1/repos/pytorch/pytorch/parity").json()
    assert (result["skipped"], len(result["trend"]), result["stale"]) == (1, 2, [])

    with time_machine.travel(timezone.now() + timedelta(hours=25)):
        request_due_checks()
        drain()
    [stale] = client.get("/api/v1/repos/pytorch/pytorch/parity").json()["stale"]
    assert stale["cause"] == f"Closed: pytorch/pytorch#{issue.number}"
