"""Two nightly workflows: Docker images of three branches, and a kernel library's test matrix.

They have separate machines and random numbers, so they change nothing in the other stories.
"""

from datetime import datetime, timedelta
from functools import partial
from random import Random

from hud.simulator.demo.ci import DAYS, SimulatedCI
from hud.simulator.entities import Job, Run, Step
from hud.simulator.formats import Sample, job_log, usage_log, zip_archive
from hud.simulator.formats.image_build import image_build_log
from hud.simulator.truth import JobTruth

IMAGE_NAME = "registry.example.com/rocm/pytorch"
BRANCHES = {"nightly": "2.12.0a0", "release/2.11": "2.11.0", "release/2.10": "2.10.0"}
MISSED_NIGHT = 8
FIRST_BROKEN_NIGHT = 11
KERNEL_POOL = "linux.rocm.gpu.gfx942.2"
HANGING_NIGHT = 5
CROWDED_NIGHT = 9
SAMPLE_SECONDS = 30
# A failure on trunk that nothing else explains.
ON_TRUNK = frozenset({"new", "unknown", "broken_trunk", "flaky"})


def docker_nightlies(ci: SimulatedCI) -> None:
    """Build three Docker images each night.

    One night is never started. Later a ROCm nightly breaks the image of the `nightly` branch.
    """

    def build(night: int, run: Run | None = None) -> None:
        if run is None:
            run = _add_scheduled_run(ci, "docker-nightly")
            # Whatever the commit, a dispatched run installs the newest ROCm nightly.
            run.workflow.on_dispatch = partial(build, night)
        for branch, torch in BRANCHES.items():
            rocm = f"7.13.0a{ci.now:%Y%m%d}"
            commit = Random(f"{branch} {night if branch == 'nightly' else night // 4}").randbytes(4).hex()
            tag = f"pytorch-{branch.replace('/', '-')}-{commit}-rocm{rocm}-ubuntu24.04-py3.12-gfx950-dcgpu"
            broken = branch == "nightly" and night >= FIRST_BROKEN_NIGHT
            error = "ImportError: libhipblaslt.so.1: cannot open shared object file: No such file or directory"
            conclusion = "failure" if broken else "success"
            push = Step("Push Docker image", 0, "skipped") if broken else Step("Push Docker image", 180)
            job = ci.world.add_job(
                run,
                f"Nightly | torch {branch.removeprefix('release/')} | MI355",
                conclusion=conclusion,
                runner="GitHub Actions 7",
                steps=[Step("Checkout", 40), Step("Build Docker image", 900, conclusion), push],
                log=partial(image_build_log, IMAGE_NAME, tag, f"{torch}+rocm{rocm}", error if broken else "", ci.now),
            )
            _record_cause(ci, job, "broken_nightly_image")

    for night in range(DAYS):
        if night != MISSED_NIGHT:
            ci.at(_night(ci, night, hours_before_end=9), partial(build, night))


def kernel_nightlies(ci: SimulatedCI) -> None:
    """Test a kernel library each night, in jobs that reserve two GPUs and use one.

    One night a job hangs, and on another one runs out of GPU memory.
    """

    def test(night: int) -> None:
        run = _add_scheduled_run(ci, "kernels-nightly")
        for python in ("3.12", "3.14"):
            random = Random(f"{night} {python}")
            samples = [Sample(gpus=(0, 0), gpu_memory=(0, 0))] * 4
            for file in ("test/gemm/test_fp8.py", "test/attention/test_flash.py", "test/quantize/test_fp4.py"):
                samples += [_busy_sample(random, file) for _ in range(random.randint(10, 14))]
            conclusion = "success"
            output = "212 passed in 1080.00s"
            annotations = []
            if python == "3.14" and night == HANGING_NIGHT:
                samples += [samples[-1]._replace(cpu=2, gpus=(100, 0))] * (120 - len(samples))
                conclusion = "cancelled"
                output = "##[error]The operation was canceled."
                annotations = ["The job has exceeded the maximum execution time of 1h0m0s"]
            elif python == "3.12" and night == CROWDED_NIGHT:
                samples += [samples[-1]._replace(gpu_memory=(used, 0)) for used in (55, 70, 84, 96, 99, 99.7)]
                conclusion = "failure"
                output = "FAILED test/quantize/test_fp4.py::test_large - torch.OutOfMemoryError: HIP out of memory."
            job = ci.world.add_job(
                run,
                f"test / test_and_publish_artifact ({python}, x86, {KERNEL_POOL}, default, gcc, 7.1)",
                conclusion=conclusion,
                labels=[KERNEL_POOL],
                runner=f"{KERNEL_POOL}-kx7bq-runner-{random.randbytes(3).hex()[:5]}",
                steps=[Step("Set up job", 120), Step("Test", (len(samples) - 4) * SAMPLE_SECONDS, conclusion)],
                log=job_log(output, script="pytest", exit_code=int(conclusion == "failure"), start=ci.now),
                annotations=annotations,
            )
            log = partial(_usage_archive, job, samples)
            ci.world.add_artifact(run, f"usage-log-runattempt1-test_{job.id}", log, at=job.completed_at)
            _record_cause(ci, job, "nightly_hang" if annotations else "nightly_out_of_memory")

    for night in range(DAYS):
        ci.at(_night(ci, night, hours_before_end=7), partial(test, night))


def _night(ci: SimulatedCI, night: int, hours_before_end: int) -> datetime:
    """Return when a nightly starts: some hours before the end of the day `night`, counting from 0."""
    return ci.start + timedelta(days=night + 1, hours=-hours_before_end)


def _add_scheduled_run(ci: SimulatedCI, workflow: str) -> Run:
    tip = ci.world.branches[ci.world.default_branch][-1]
    return ci.world.add_run(tip, workflow=workflow, event="schedule", at=ci.now)


def _busy_sample(random: Random, file: str) -> Sample:
    busy = random.uniform(35, 95)
    return Sample(random.uniform(5, 14), (busy, 0), gpu_memory=(busy / 3, 0), command=f"python -m pytest {file}")


def _usage_archive(job: Job, samples: list[Sample]) -> bytes:
    return zip_archive({"usage_log.txt": usage_log(job.started_at, samples, interval=SAMPLE_SECONDS, job_id=job.id)})


def _record_cause(ci: SimulatedCI, job: Job, story: str) -> None:
    """Record the story as the cause of the job's failure, if it failed."""
    if job.conclusion != "success":
        ci.world.truth.jobs[job.id] = JobTruth((story,), ON_TRUNK)
        ci.world.truth.mark(story, job.id)
