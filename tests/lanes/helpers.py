"""Writes timed shards, and reads the lane pages. Every time is in minutes."""

import json
import re
from datetime import timedelta

import pytest

from hud.ci.models import Lane
from hud.simulator.formats import Case
from hud.simulator.world import Step
from tests.support.histories import add_report, add_shard

PAGES = "/repos/example/torch"
API = "/api/v1/repos/example/torch"
OLD_POOL = "linux.rocm.gpu.2"
POOL = "linux.rocm.gpu.mi250.4"


def minutes(count):
    return timedelta(minutes=count)


def add_timed_shard(world, run, shard, of, tests, *, ready=0, queue=0, pool=POOL, conclusion="success", **options):
    """2 minutes of set-up, 3 of pull, its tests and 1 of teardown."""
    steps = [Step("Checkout", 120), Step("Pull docker image", 180), Step("Test", 60 * sum(tests.values()), conclusion)]
    job = add_shard(
        world,
        run,
        shard,
        of,
        pool=pool,
        created_at=run.created_at + minutes(ready),
        started_at=run.created_at + minutes(ready + queue),
        steps=[*steps, Step("Teardown ROCm", 60)],
        conclusion=conclusion,
        **{"runner": f"node-{shard}"} | options,
    )
    add_report(world, job, *(Case(test, seconds=60 * taken) for test, taken in tests.items()))
    return job


def lane_id():
    return Lane.objects.get(config="default").pk


def charts_of(response):
    return [json.loads(text) for text in re.findall(r'<script type="application/json">(.*?)</script>', response.text)]


def has(item, **expected):
    assert {name: item[name] for name in expected} == pytest.approx(expected)
