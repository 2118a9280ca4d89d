"""Which machine or pool ran each job, and how many failures its mix of jobs predicts."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from hud.core.analysis.grouping import group_by
from hud.triage.analysis.facts import FailureFacts, JobFacts
from hud.triage.analysis.infrastructure import includes_ci_setup
from ingest.parsers.refs import BISECTION_BRANCH_PREFIX

MachineNames = Mapping[int, str]
"""Machine or pool names by job id. A job whose machine is unknown has none, but is still a peer of the others."""


@dataclass(frozen=True)
class FleetFinding:
    """A suspect host or pool, the jobs that show it, and the failures that are `blamed` on it."""

    name: str
    reason: str
    """Worded to follow the name."""
    jobs: Sequence[JobFacts]
    blamed: Sequence[FailureFacts] = ()
    is_pool: bool = False


@dataclass(frozen=True)
class MachineWorkload:
    """One machine's jobs that can be compared with other machines' jobs."""

    chances: Sequence[float]
    """The probability of failing, for each of those jobs."""
    failed: Sequence[JobFacts]
    """The ones that failed."""

    @property
    def expected(self) -> float:
        """The number of failures that a healthy machine would have."""
        return sum(self.chances)


def machine_names(jobs: Collection[JobFacts]) -> dict[int, str]:
    """Return the name of each job's machine, by job id.

    Behind pods, GPUs that one job saw together are one machine, which is named after its lowest UUID.
    """
    leader: dict[str, str] = {}

    def machine_of(uuid: str) -> str:
        while leader.get(uuid, uuid) != uuid:
            uuid = leader[uuid]
        return uuid

    # UUIDs come from logs. Where only failed jobs' logs are read, each machine would seem to fail all its jobs.
    balance = Counter[str | None]()
    for job in jobs:
        if job.passed and not job.host:
            balance[job.pool] += 1 if job.gpu_uuids else -1
    in_pods = [job for job in jobs if not job.host and job.gpu_uuids and balance[job.pool] >= 0]
    # A fork can print any UUIDs that it likes.
    trusted = [job for job in in_pods if not job.from_fork]
    for job in trusted:
        machines = {machine_of(uuid) for uuid in job.gpu_uuids}
        leader |= dict.fromkeys(machines, min(machines))
    names = {job.id: machine_of(min(job.gpu_uuids)) for job in in_pods if min(job.gpu_uuids) in leader}
    return names | {job.id: job.host for job in jobs if job.host}


def pool_names(jobs: Iterable[JobFacts]) -> dict[int, str]:
    """Return the name of each job's pool, by job id."""
    return {job.id: job.pool for job in jobs if job.pool}


def counts_for_fleet(job: JobFacts) -> bool:
    """Return whether a job says something about its machine: it started, and passed or failed.

    A fork's job does not if it edits the CI's set-up, or if only its own log names the machine. Nor does a
    bisection's, which repeats a known failure.
    """
    if job.branch.startswith(BISECTION_BRANCH_PREFIX):
        return False
    if job.from_fork and (includes_ci_setup(job.files) or (job.gpu_uuids and not job.host)):
        return False
    return (job.passed or job.failed) and job.started_at is not None


def lane_and_day(job: JobFacts) -> Hashable:
    """Return the key that groups jobs by lane, GPU family and day."""
    return job.lane, job.gpu, job.at.toordinal()


def lane_and_shard(job: JobFacts) -> Hashable:
    """Return the key that groups jobs by lane, GPU family and shard."""
    return job.lane, job.gpu, job.shard


def machine_workloads(
    jobs: Iterable[JobFacts], names: MachineNames, stratum: Callable[[JobFacts], Hashable] = lane_and_day
) -> dict[str, MachineWorkload]:
    """Return each machine's workload. A job is expected to fail as often as other machines' jobs in its `stratum`."""
    probabilities: dict[str, list[float]] = {}
    failed: dict[str, list[JobFacts]] = {}
    for peers in group_by(jobs, stratum).values():
        sizes = Counter(names.get(job.id) for job in peers)
        failures = group_by((job for job in peers if job.failed), lambda job: names.get(job.id))
        total = sum(map(len, failures.values()))
        for name, size in sizes.items():
            if name and size < len(peers):
                machine_failures = failures.get(name, [])
                # Half a failure is added, so that the rate is never zero.
                others_rate = (total - len(machine_failures) + 0.5) / (len(peers) - size + 1)
                probabilities.setdefault(name, []).extend([others_rate] * size)
                failed.setdefault(name, []).extend(machine_failures)
    return {name: MachineWorkload(sorted(probabilities[name]), failed[name]) for name in probabilities}
