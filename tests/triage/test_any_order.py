"""Conclusions depend on the facts alone: not on the order in which they arrived, nor on when and how rounds ran."""

from functools import partial
from unittest.mock import patch

import pytest
from django.db import connection, transaction
from django.db.models import Q
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hud.core.models import Work
from hud.core.models.work import ROUND_STEPS, WorkKind
from hud.site.worker import run_next_work
from hud.triage.models import Bookmark, FailureVerdict, FileDay, Footprint, Incident, JobVerdict, MachineFinding
from hud.triage.services.changes import request_reanalysis
from tests.support.conclusions import conclusions
from tests.support.scenes import EXIT_CODE, FLAKE, FULL_DISK, HANG, NAMES, NO_IMAGE, RETRIED, B, Error, Scene, sha

COMMITS = 14
# Each takes many seconds, so the quick run tries one.
HISTORIES = 4 if connection.vendor == "postgresql" else 1
STRAYS = (FLAKE, FLAKE, RETRIED, HANG, NO_IMAGE, EXIT_CODE, Error())
BREAKS = (Error(), Error(B), Error(None, "undeclared identifier", "build"))
LANES = ({"lane": "default"}, {"lane": "mi300", "gpu": "mi300", "pool": "gfx942", "report": None})
SHARDS = ((1, 2), (1, 2), (2, 2), (2, 2), (3, 3), (None, None))


def random_history(random):
    """Over hours or over months, with regressions, a revert, flakes, a bad host, re-runs and forks."""
    scene = Scene(hours_apart=random.choice([1, 12, 60, 110]), held=[])
    starts = [random.randrange(COMMITS) for _ in BREAKS]
    spells = [
        (error, range(start, start + random.choice([0, 2, 5, 9]))) for error, start in zip(BREAKS, starts, strict=True)
    ]
    bad_host = random.choice([FULL_DISK, HANG, None])

    def plan(position):
        host = random.choice("abc")
        errors = [error for error, spell in spells if position in spell]
        stray = random.choice(STRAYS)
        if random.random() < 0.3:
            errors.append(stray)
        errors = [bad_host] if bad_host and host == "a" and position > 4 else errors
        options = {"host": host, "image": f"ci:{position // 5}", **random.choice(LANES)}
        options["shard"], options["num_shards"] = random.choice(SHARDS)
        if errors and random.random() < 0.3:
            options |= {"stopped_early": True, "report": NAMES[:2]}
        return list({error.test: error for error in errors}.values()), options

    for position in [*range(COMMITS), *random.sample(range(COMMITS), 6)]:
        errors, options = plan(position)
        scene.run(position, *errors, **options)
    for number in range(1, 6):
        base = random.randrange(COMMITS)
        fork = random.random() < 0.2
        for _ in range(random.randint(1, 2)):
            errors, options = plan(base)
            scene.pull(number, base, *errors, at=base + random.choice([0.5, 1, 6]), fork=fork, **options)
    revert = {spells[0][1].stop: f"Revert it\n\nThis reverts commit {sha(starts[0])}."}
    scene.step(*(partial(scene.land, tip, revert, {starts[1]: 1}) for tip in (4, 9, COMMITS + 9)))
    return scene


@patch("hud.triage.services.verdict_groups.HISTORIES_PER_BATCH", 1)
@patch("hud.triage.services.incident_groups.PROBLEMS_PER_BATCH", 2)
@patch("hud.triage.services.judging.MIN_TESTS_TOGETHER", 1)
@patch.multiple("hud.triage.services.unchanged", MIN_FAILURES=1, MIN_EQUAL_TESTS=1, SAMPLE_SIZE=3)
def run_some_steps(random):
    """As several workers would: small items, whatever their priorities, and not all of them."""
    steps = Work.objects.filter(kind__in=(WorkKind.TRIAGE, *ROUND_STEPS)).order_by("id")
    for _ in range(random.randint(1, 6)):
        if steps.exists():
            run_next_work(Q(pk=random.choice(steps.all()).pk))
    assert not steps.exclude(error="").exists()


def check_any_order(random):
    scene = random_history(random)
    if random.random() < 0.5:
        random.shuffle(scene.held)
    while scene.held:
        steps = random.choice(scene.held[:4])
        steps.pop(0)()
        scene.held = [steps for steps in scene.held if steps]
        if random.random() < 0.1 or len(scene.held) < 3:
            scene.triage()
        elif random.random() < 0.25:
            run_some_steps(random)
    step_by_step = conclusions()
    ids = set(Incident.objects.filter(withdrawn=False))

    request_reanalysis(scene.repository)
    scene.triage()
    assert (conclusions(), set(Incident.objects.filter(withdrawn=False))) == (step_by_step, ids)

    for model in (JobVerdict, FailureVerdict, Incident, MachineFinding, FileDay, Footprint, Bookmark):
        model.objects.all().delete()
    request_reanalysis(scene.repository)
    scene.triage()
    assert conclusions() == step_by_step


@settings(
    max_examples=HISTORIES, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(st.randoms(use_true_random=True))
@pytest.mark.slow
def test_arriving_in_any_order_gives_what_a_rebuild_gives(db, random):
    with transaction.atomic():
        check_any_order(random)
        transaction.set_rollback(True)
