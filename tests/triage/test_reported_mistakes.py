"""Mistakes that people reported of other CI dashboards and bots, one test each."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from hud.triage.queries.hosts import pool_summaries
from hud.triage.queries.test_states import states_of_test
from hud.triage.services.waivers import add_waiver, expire_waivers
from tests.support.scenes import EXIT_CODE, FULL_DISK, HANG, RETRIED, A, B, Error, Scene

HOSTS = ("a", "b", "c", "d")


def fleet(scene, positions, failing=None, hosts=HOSTS):
    for position in positions:
        for host in hosts:
            scene.run(position, *filter(None, [(failing or {}).get(host)]), host=host, report=None)


def test_a_failed_merge_base_lookup_excuses_nothing(scene):
    scene.trunk(".FFF")
    job = scene.pull(1, None, Error(), at=3)
    assert scene.judged(job) == ("unknown", "The merge base is not known, so there is nothing to compare with.")


def test_a_waiver_is_not_inherited_from_an_unstable_sibling(scene):
    scene.trunk("...")
    scene.trunk("...", lane="inductor", unstable=True)
    stable = scene.pull(1, 2, Error())
    unstable = scene.pull(1, 2, Error(), lane="inductor", unstable=True)
    assert (scene.verdict(stable), scene.verdict(unstable)) == ("new", "unstable")


def test_a_generic_line_that_trunk_also_printed_does_not_acquit(scene):
    scene.trunk(".FFF", EXIT_CODE)
    assert scene.verdict(scene.pull(1, 2, EXIT_CODE)) == "unknown"


def test_a_log_that_could_not_be_read_is_unknown_and_not_an_infra_flake(scene):
    scene.trunk("...")
    assert scene.judged(scene.pull(1, 2, failed=True)) == ("unknown", "No log or report says why this job failed.")


def test_an_inherited_failure_is_recognised_although_the_base_never_ran(scene):
    scene.trunk(".--F---F")
    assert scene.verdict(scene.pull(1, 5, Error())) == "broken_trunk"


def test_a_timeout_goes_to_the_image_pull_that_ate_the_time(scene):
    scene.trunk("...")
    pull, build = (Error(None, f"Step '{step}' was abnormally slow", "slow_step") for step in ("Pull image", "Build"))
    assert (scene.verdict(scene.pull(1, 2, pull)), scene.verdict(scene.pull(2, 2, build))) == ("infra", "unknown")


@pytest.mark.slow
def test_a_flake_is_cleared_only_by_passes_on_the_hardware_that_had_it(db):
    scene = Scene(hours_apart=2)
    scene.trunk("FF.FF.FF.FFF", RETRIED, gpu="mi300", lane="mi300")
    scene.trunk("." * 24, start=12)
    assert (scene.states(), scene.incidents()[0].state) == ({(A, "mi300"): "flaky"}, "open")
    scene.trunk("." * 24, start=36, gpu="mi300", lane="mi300")
    assert (scene.states(), scene.incidents()[0].state) == ({(A, "mi300"): "healthy"}, "resolved")


def test_failures_that_one_pool_causes_make_no_test_flaky_and_spare_other_hardware(scene):
    for position in range(16):
        errors = [Error()] if position % 4 else []
        scene.run(position, *errors, gpu="mi300", pool="shared")
        scene.run(position, gpu="mi300", pool="dedicated")
    scene.trunk("....", lane="mi200")
    states = {item.gpu: item.state for item in states_of_test(scene.selection, A)}
    assert states == {"mi200": "healthy", "mi300": "host_specific"}


def test_a_host_that_fails_every_job_it_takes_is_flagged_at_the_third(scene):
    broken = {"a": Error(None, "HSA_STATUS_ERROR_OUT_OF_RESOURCES", "gpu_fault", step="Setup ROCm")}
    fleet(scene, range(2), broken)
    assert scene.hosts()["a"].state == "healthy"
    fleet(scene, [2], broken)
    assert [name for name, host in scene.hosts().items() if host.state == "suspect"] == ["a"]


def test_one_label_failing_while_its_sibling_works_is_one_incident(scene):
    for position in range(5):
        scene.run(position, Error(None, "Failed to detect any GPUs", "runner", step="Setup ROCm"), pool="gfx942.1")
        scene.run(position, pool="gfx942.4", lane="distributed")
    [incident] = scene.incidents()
    assert (incident.kind, incident.title) == ("infra", "Pool gfx942.1 is failing jobs: Failed to detect any GPUs")
    assert [pool.name for pool in pool_summaries(scene.selection) if pool.state == "suspect"] == ["gfx942.1"]


def test_a_full_disk_names_its_host_and_resolves_once_that_host_passes_again(scene):
    fleet(scene, range(4), {"b": FULL_DISK})
    fleet(scene, range(4, 12), hosts="acd")
    [incident] = scene.incidents()
    assert (incident.kind, incident.hosts, incident.state) == ("host", ["b"], "open")
    fleet(scene, range(12, 18), hosts="b")
    assert [(item.id, item.state) for item in scene.incidents()] == [(incident.id, "resolved")]


def test_a_waived_lane_still_shows_whose_failure_it_is_and_the_waiver_expires(db):
    scene = Scene(start=timezone.now() - timedelta(hours=5))
    scene.trunk("...")
    early = scene.pull(1, 2, Error())
    expiry = timezone.now() + timedelta(hours=1)
    add_waiver(scene.repository, job_name="rocm", owner="kim", expires_at=expiry, reason="Noisy", actor="kim")
    assert scene.judged(early) == (
        "unstable",
        "A waiver owned by kim covers this job, but this change is the likely cause.",
    )
    during = scene.pull(2, 2, Error(B), at=5.5)
    with time_machine.travel(expiry + timedelta(hours=1)):
        expire_waivers(scene.repository)
    after = scene.pull(3, 2, Error(signature="KeyError"), at=7)
    assert [scene.verdict(job) for job in (early, during, after)] == ["new", "unstable", "new"]


def test_runners_that_always_hang_are_named_and_a_lone_machine_is_not_comparable(scene):
    fleet(scene, range(10), {"a": HANG, "b": HANG}, hosts="abcdef")
    scene.trunk("F.F.F.", HANG, host="lone", lane="navi", gpu="navi31")
    states = {name: host.state for name, host in scene.hosts().items()}
    assert states == {"a": "suspect", "b": "suspect", "lone": "not_comparable", **dict.fromkeys("cdef", "healthy")}


def test_running_a_flaky_stage_more_often_is_no_regression(scene):
    scene.trunk("..F...F...F.", HANG)
    for position in range(12, 18):
        for stage in range(4):
            errors = [HANG] if stage == 1 else []
            scene.run(position, *errors)
    [summary] = states_of_test(scene.selection, B)
    assert (summary.state, summary.runs, summary.assessment.flake_rate) == ("flaky", 36, 0.25)
    assert [incident.kind for incident in scene.incidents()] == ["flaky"]
