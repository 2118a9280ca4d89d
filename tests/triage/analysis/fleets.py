"""Simulated fleets. Run it as a module for the rates of false and true accusations."""

from itertools import count
from random import Random

from hud.triage.analysis.facts import FailureFacts, JobFacts
from hud.triage.analysis.hosts import review_fleet
from tests.triage.analysis.stories import hour

HANG = {"test": "test_nn.py::TestNN::test_x", "digest": "hang", "kind": "gpu_fault"}
FULL_DISK = {"test": None, "digest": "disk", "kind": "disk", "step": "Setup ROCm"}
NO_IMAGE = {"test": None, "digest": "registry", "kind": "registry", "step": "Pull docker image"}


class Fleet:
    def __init__(self):
        self.jobs = []
        self.failures = []
        self.ids = count(1)

    def run(self, hours, host, failure=None, **options):
        key = next(self.ids)
        failure = dict(failure or {})
        options = {"lane": 1, "sha": f"commit{key}", "origin": "trunk", "branch": "main", "gpu": "mi200", **options}
        outcome = {
            "passed": not failure,
            "failed": bool(failure),
            "failed_step": failure.pop("step", "Test" if failure else ""),
        }
        job = JobFacts(key, at=hour(hours), started_at=hour(hours), host=host, **outcome, **options)
        self.jobs.append(job)
        if failure:
            self.failures.append(FailureFacts(key, job, **failure))
        return job

    def rounds(self, hours, hosts, failing=None, **options):
        """Each host runs one job in each of the hours."""
        for at in hours:
            for host in hosts:
                self.run(at, host, (failing or {}).get(host), **options)
        return self

    def suspects(self):
        return {finding.name: finding.reason for finding in review_fleet(self.jobs, self.failures)}


def random_fleet(random, hosts=40, jobs_each=60, killer=0.0):
    """Two weeks of uneven lanes, flaky tests, two-day regressions, an outage and stray set-up failures.

    Hosts favour one lane, so their raw failure rates differ. `host0` also kills the share `killer` of its jobs.
    """
    fleet = Fleet()
    rates = [0.02, 0.05, 0.1, 0.3]
    regressions = [(random.randrange(4), random.randrange(3), random.uniform(0, 290)) for _ in range(3)]
    outage = random.uniform(0, 330)
    for number in range(hosts):
        for _ in range(jobs_each):
            lane = number % 4 if random.random() < 0.7 else random.randrange(4)
            shard = random.randrange(3)
            at = random.uniform(0, 336)
            failure = None
            broken = [start for *place, start in regressions if place == [lane, shard] and start <= at < start + 48]
            if outage <= at < outage + 4:
                failure = NO_IMAGE
            elif random.random() < 0.005:
                failure = {"test": None, "digest": "lost", "kind": "runner"}
            elif number == 0 and random.random() < killer:
                failure = {"test": None, "digest": "exit code", "kind": "other", "generic": True}
            elif broken:
                failure = {"test": f"broken{broken[0]}", "digest": f"regression{broken[0]}"}
            elif random.random() < rates[lane]:
                failure = {
                    "test": f"flaky{lane}.{shard}.{random.randrange(3)}",
                    "digest": f"flake{random.randrange(2)}",
                }
            fleet.run(at, f"host{number}", failure, lane=lane, shard=shard, sha=f"commit{at // 3}")
    return fleet


def accused_in_weekly_reviews(fleet):
    """As the service does it: each week's jobs are judged with the weeks on either side. The fleet starts mid-week."""

    def week(job):
        return (job.at - hour(-84)).days // 7

    accused = set()
    for middle in {week(job) for job in fleet.jobs}:
        jobs = [job for job in fleet.jobs if abs(week(job) - middle) <= 1]
        failures = [item for item in fleet.failures if abs(week(item.job) - middle) <= 1]
        accused |= {finding.name for finding in review_fleet(jobs, failures) if middle in map(week, finding.jobs)}
    return accused


if __name__ == "__main__":
    healthy = [accused_in_weekly_reviews(random_fleet(Random(seed))) for seed in range(1000)]
    print(f"Healthy fleets with a host accused: {sum(map(bool, healthy))} of {len(healthy)}")
    sick = [accused_in_weekly_reviews(random_fleet(Random(seed), killer=0.3)) for seed in range(200)]
    print(f"Found a host that kills 30% of its jobs: {sum('host0' in names for names in sick)} of {len(sick)}")
