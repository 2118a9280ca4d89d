"""Says where a job ran: its pool, host and GPU family."""

from collections.abc import Sequence

from ingest.parsers.conventions import Conventions, RunnerConventions
from ingest.parsers.numbers import parse_small_int
from ingest.records.names import JobName, JobRole, Placement

CUDA = "cuda"
"""The family of the NVIDIA GPUs that the conventions give no family of their own."""


def place_job(
    job: JobName,
    *,
    workflow: str,
    labels: Sequence[str],
    runner_name: str | None,
    runner_group: str | None,
    conventions: Conventions,
) -> Placement:
    """Return a job's pool, host, GPU family and GPU count, going by its name, labels and runner."""
    runner_name = (runner_name or "").strip()
    pool = _pool(job, labels, runner_name, conventions)
    return Placement(
        pool=pool,
        host=_host(runner_name, runner_group or "", conventions.runners),
        gpu=_family(job, workflow, pool or "", conventions),
        gpu_count=_gpu_count(pool or "", conventions),
    )


def _pool(job: JobName, labels: Sequence[str], runner_name: str, conventions: Conventions) -> str | None:
    """Return the job's most specific label, or else the pool in its name or its runner's, or else any label."""
    rules = conventions.runners
    flags = (*conventions.jobs.modes, *conventions.jobs.unstable_flags)
    labels = [label for label in labels if label and label not in flags]

    def specificity(label: str) -> tuple[bool, ...]:
        names_hardware = conventions.pool_of(label) or conventions.family_named_in(label)
        has_known_shape = rules.fleet_labels.search(label) or rules.system_labels.search(label)
        return bool(names_hardware), label == job.pool, bool(has_known_shape), not rules.gpu_labels.search(label)

    specific = [label for label in labels if not rules.generic_labels.search(label)]
    if specific:
        return max(specific, key=specificity)
    pod = rules.throwaway_names.search(runner_name)
    return job.pool or (pod.groupdict().get("pool") if pod else None) or next(iter(labels), None)


def _host(runner_name: str, runner_group: str, rules: RunnerConventions) -> str | None:
    """Return the host that a runner is on, or None for a throwaway runner such as a pod."""
    shared = rules.hosts.search(runner_name)
    if shared:
        return shared["host"]
    if rules.throwaway_names.search(runner_name) or rules.throwaway_groups.search(runner_group):
        return None
    return runner_name or None


def _family(job: JobName, workflow: str, pool: str, conventions: Conventions) -> str | None:
    """Return the GPU family that the pool implies, or else that the job or workflow names if it ran on a GPU."""
    rules = conventions.runners
    listed = conventions.pool_of(pool)
    family = listed.family if listed else conventions.family_named_in(pool)
    if family:
        return family
    if not listed and job.role is not JobRole.BUILD and rules.cuda_labels.search(pool):
        return CUDA
    if rules.foreign_gpu_labels.search(pool):
        return None
    has_gpus = listed or rules.gpu_labels.search(pool)
    # Elsewhere a family in the name is only what a build targets.
    if not has_gpus and (job.role is not JobRole.TEST or rules.cpu_labels.search(pool)):
        return None
    return conventions.family_named_in(f"{job.prefix} {job.config or ''}") or conventions.family_named_in(workflow)


def _gpu_count(pool: str, conventions: Conventions) -> int | None:
    """Return how many GPUs a runner of the pool has, from the conventions' list or from its label."""
    listed = conventions.pool_of(pool)
    if listed and listed.gpus:
        return listed.gpus
    match = conventions.runners.gpu_counts.search(pool)
    return parse_small_int(match["count"]) if match else None
