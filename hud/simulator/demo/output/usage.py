"""A job's `logs` artifact, whose usage log follows the files as they run."""

from random import Random

from hud.simulator.demo.execution import TEST, JobPlan
from hud.simulator.entities import Job
from hud.simulator.formats import Sample, usage_log, zip_archive

# Far coarser than the real five seconds, to keep the demo quick, but under the minute that splits a test's segment.
RECORD_SECONDS = 55
MONITOR_ERROR = (
    "no data is collected but detected errors during the interval: [\"'int' object is not subscriptable\"], logs: []"
)


def usage_archive(execution: JobPlan, job: Job) -> bytes:
    """Return a zip with the job's usage log, in which each test file puts a different load on the GPUs."""
    random = Random(execution.seed)
    gpus = [] if execution.monitor == "no_gpu_data" else execution.machine.uuids
    names = [step.name for step in job.steps]
    phases = [("python -m tools.stats.monitor", 0.0, sum(step.seconds for step in job.steps[: names.index(TEST)]))]
    for suite, seconds in execution.suite_seconds().items():
        command = f"/opt/conda/envs/py_3.10/bin/python -bb {suite.file} --shard-id=1 --num-shards=1 -v"
        phases.append((command, Random(suite.file).uniform(8, 88), seconds))
    phases.append(("python test/run_test.py", 0.0, job.seconds - sum(seconds for _, _, seconds in phases)))

    samples: list[Sample] = []
    elapsed = 0.0
    for command, load, phase_seconds in phases:
        elapsed += phase_seconds
        while (len(samples) + 1) * RECORD_SECONDS <= elapsed:
            samples.append(
                Sample(
                    cpu=random.uniform(3, 9) + (100 - load) / 8,
                    gpus=[min(100.0, load * random.uniform(0.6, 1.3)) for _ in gpus],
                    memory=6 + load / 10,
                    gpu_memory=load * 0.6,
                    command=command,
                    error=MONITOR_ERROR if execution.monitor == "failing" else None,
                )
            )
    log = usage_log(
        job.started_at,
        samples,
        interval=RECORD_SECONDS,
        job_id=job.id,
        run_id=job.run.id,
        job_name=job.name,
        workflow=job.run.workflow.name,
        gpu_uuids=gpus,
    )
    return zip_archive({"usage_log.txt": log})
