"""TheRock, whose artifacts name no job and whose pools are named after groups of cards."""

from datetime import timedelta

import pytest
from django.core.management import call_command

from hud.ci.models import Job, Report
from hud.simulator.entities import Step
from hud.simulator.formats import job_log
from hud.usage.models import DayGpuTime
from hud.usage.services.rollups import update_gpu_time
from ingest.scope import Scope, preset_for
from tests.support.histories import report_zip, trunk_run

TESTS = [f"test_nn.py::TestNN::test_{name}" for name in "abc"]
MI200, MI300, CPU = "linux-gfx90a-gpu-rocm", "linux-gfx942-1gpu-ossci-rocm", "aws-linux-scale-rocm-prod"


def add_tests(world, run, family, label, seconds=600, **options):
    steps = [Step("Run PyTorch tests", seconds), Step("Upload test reports", 10), Step("Stop containers", 20)]
    return world.add_job(run, f"Test PyTorch | {family}", labels=[label], steps=steps, **options)


def upload(world, job, name, tests):
    world.add_artifact(job.run, name, report_zip(*TESTS[:tests]), at=job.completed_at - timedelta(seconds=25))


def passed_by_job():
    return dict(Report.objects.values_list("job_id", "passed"))


@pytest.mark.parametrize("name", ["test-reports-gfx90a", "test-reports-default-1-1"])
def test_a_report_joins_the_one_job_that_tested_on_a_gpu(world, sync, name):
    run = trunk_run(world)
    world.add_job(run, "Build | gfx90a", labels=[CPU], seconds=1000)
    job = add_tests(world, run, "gfx90a", MI200)
    upload(world, job, name, 1)
    sync()
    assert passed_by_job() == {job.id: 1}


def test_reports_join_by_family_and_then_by_who_was_uploading(world, sync):
    run = trunk_run(world)
    first, second = (add_tests(world, run, "gfx90a", MI200, seconds) for seconds in (600, 640))
    other = add_tests(world, run, "gfx94X-dcgpu", MI300)
    upload(world, first, "test-reports-gfx90a", 1)
    upload(world, second, "test-reports-gfx90a", 2)
    upload(world, other, "test-reports-gfx94X-dcgpu", 3)
    sync()
    assert passed_by_job() == {first.id: 1, second.id: 2, other.id: 3}


def test_a_report_that_either_of_two_jobs_may_have_uploaded_stays_on_the_run(world, sync):
    run = trunk_run(world)
    add_tests(world, run, "gfx90a", MI200)
    upload(world, add_tests(world, run, "gfx90a", MI200), "test-reports-gfx90a", 1)
    sync()
    assert passed_by_job() == {None: 1}


def test_reanalyzing_corrects_stored_families_and_their_hours(world, sync):
    run = trunk_run(world)
    radeon = add_tests(world, run, "gfx110X-all", "linux-gfx110X-gpu-rocm", log=job_log("  Name:   gfx1101"))
    moved = add_tests(world, run, "gfx90a", MI200, log=job_log("  Name:   gfx942"))
    cpu = add_tests(world, run, "gfx94X-dcgpu", CPU)
    families = {radeon.id: "gfx110x", moved.id: "mi300", cpu.id: None}
    sync()
    assert dict(Job.objects.values_list("id", "gpu")) == families
    Job.objects.filter(pk=radeon.id).update(gpu=None)
    Job.objects.filter(pk=cpu.id).update(gpu="mi300")
    repository = Job.objects.get(pk=cpu.id).repository
    update_gpu_time(repository, list(families))
    call_command("reanalyze")
    assert dict(Job.objects.values_list("id", "gpu")) == families
    assert set(DayGpuTime.objects.values_list("pool", "gpu")) == {(radeon.labels[0], "gfx110x"), (MI200, "mi300")}


def test_its_preset_reads_tests_and_not_chores():
    scope = Scope(preset_for("ROCm/TheRock")["workflows"])
    files = ["multi_arch_ci.yml", "ci_nightly.yml", "test_pytorch_wheels.yml", "bump_submodules.yml", "gitleaks.yml"]
    assert [scope.has_workflow("", file) for file in files] == [True, True, True, False, False]
