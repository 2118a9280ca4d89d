"""A seeded history with the volume of PyTorch's ROCm CI, as the facts that syncing would have stored.

As under the `pytorch/pytorch` preset, MI200 jobs have reports, and other jobs' logs are read only when they fail.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial
from random import Random
from typing import NamedTuple

from hud import models
from hud.ci.analysis.phases import phase_columns
from hud.ci.models.jobs import steps_from_rows
from hud.core.models.digests import digest_of
from hud.core.services.conventions import conventions
from hud.nightlies.services import _parsed as parsed_image
from hud.sync.services.failures import _row as failure_row
from hud.sync.services.failures import explanation_to_json
from ingest.records.ci import COMPLETED, Origin
from ingest.records.failures import Explanation
from ingest.records.results import count_outcomes
from tests.support.scale.failures import (
    GPU_HANG,
    NO_DISK,
    NO_IMAGE,
    NO_WHEEL,
    FailurePlan,
    PlantedFailure,
    explained,
    failure_of,
)
from tests.support.scale.suite import Suite, SuiteFile
from tests.support.scale.tables import Row, Tables

TESTS = 300_000
DAYS = 90
COMMITS_A_DAY = 50
PULLS_A_DAY = 21
REGRESSIONS_A_DAY = 1
MI200_RUNS_A_DAY = 3.8
MI200_HOSTS = 24
POD_MACHINES = 60
RELEASE = "release/2.9"
TEST_STEPS = {
    "Set up job": 4,
    "Checkout PyTorch": 70,
    "Setup ROCm": 20,
    "Runner check GPU count": 2,
    "Configure AWS credentials": 3,
    "Login to Amazon ECR": 4,
    "Calculate docker image": 6,
    "Pull docker image": 240,
    "Start monitoring script": 9,
    "Download build artifacts": 45,
    "Download TD artifacts": 3,
    "Parse ref": 1,
    "Get workflow job id": 2,
    "Check for keep-going label and re-enabled test issues": 4,
    "Set Test step time": 1,
    "Test": 5400,
    "Save test results": 5,
    "Print remaining test logs": 2,
    "Stop monitoring script": 1,
    "Upload test artifacts": 15,
    "Collect backtraces from coredumps (if any)": 1,
    "Upload utilization stats": 6,
    "Teardown ROCm": 10,
    "Post Checkout PyTorch": 3,
    "Complete job": 2,
}
BUILD_STEPS = {"Set up job": 3, "Checkout PyTorch": 70, "Pull docker image": 200, "Build": 1500, "Complete job": 2}
IMAGE = "308535385114.dkr.ecr.example/pytorch/ci-image:pytorch-linux-jammy-rocm-n-py3-{:040x}"
GFX = {"mi200": "gfx90a", "mi300": "gfx942", "mi350": "gfx950", "navi31": "gfx1100"}


class Config(NamedTuple):
    name: str
    shards: int
    pool: str
    mode: str = ""


class Workflow(NamedTuple):
    """A workflow and its test configs.

    It runs on this share of trunk commits and of pushes to pull requests.
    """

    name: str
    gpu: str
    configs: Sequence[Config]
    on_trunk: float = 0
    on_pulls: float = 0


MI200_POOLS = "linux.rocm.gpu.mi210.1", "linux.rocm.gpu.mi250.4"
MI300_POOLS = "linux.rocm.gpu.gfx942.1", "linux.rocm.gpu.gfx942.4"
MI350_POOLS = "linux.rocm.gpu.gfx950.1", "linux.rocm.gpu.gfx950.2"
WORKFLOWS = (
    Workflow("trunk", "mi350", [Config("default", 8, MI350_POOLS[0]), Config("distributed", 3, MI350_POOLS[1])], 1, 1),
    Workflow("rocm-mi300", "mi300", [Config("default", 6, MI300_POOLS[0])], 0.7, 0.1),
    Workflow("inductor-rocm-mi300", "mi300", [Config("inductor", 2, MI300_POOLS[0])], 0.25, 0.05),
    Workflow("periodic-rocm-mi300", "mi300", [Config("distributed", 3, MI300_POOLS[1])], 0.08, 0.01),
    Workflow("rocm-navi31", "navi31", [Config("default", 2, "linux.rocm.gpu.gfx1100")], 0.16, 0.01),
    Workflow("rocm-mi300", "mi300", [Config("default", 6, MI300_POOLS[0], "rerun_disabled_tests")], 0.02),
)


@dataclass
class Code:
    """A commit that is tested."""

    sha: str
    branch: str
    broken: list[PlantedFailure]
    pull: int | None = None
    fork: bool = False
    build_error: str = ""


@dataclass
class Regression:
    planted_failures: list[PlantedFailure]
    culprit: Row
    ends_at: int


@cache
def timeline(is_test: bool, percent: int, last: str, conclusion: str) -> tuple[list[tuple[str, str, int, int]], Row]:
    """Return each step's name, result and times, in a job that takes this percentage of the usual; and its phases."""
    steps = []
    clock = 0
    ended = False
    for name, usual in (TEST_STEPS if is_test else BUILD_STEPS).items():
        skipped = ended and not name.startswith(("Upload", "Teardown", "Post", "Complete"))
        seconds = 0 if skipped else usual * percent // 100
        result = "skipped" if skipped else "success"
        if name == last and conclusion != "success":
            result = conclusion
            ended = True
        steps.append((name, result, clock, clock + seconds))
        clock += seconds
    records = steps_from_rows([name, COMPLETED, *rest] for name, *rest in steps)
    return steps, phase_columns(records, clock, conventions())


class History:
    """Writes the commits, pull requests, runs, jobs and results of a repository.

    `share` scales the commits, pull requests, jobs, tests, results and failures. The days and the fleet stay.
    """

    def __init__(self, repository: models.Repository, end: datetime, share: float, days: float, seed: int) -> None:
        self.end = end
        self.start = end - timedelta(days=days)
        self.share = share
        self.days = days
        self.rng = Random(seed)
        self.tables = Tables()
        self.owner = {"repository_id": repository.pk}
        self.suite = Suite(self.tables, repository.pk, max(400, round(TESTS * share)), days, self.rng)
        self.failure_plan = FailurePlan(self.suite.files, share, self.rng)
        self.lanes: dict[str, int] = {}
        self.layouts: dict[tuple[str, int, int], list[list[SuiteFile]]] = {}
        self.tips: dict[str, tuple[int, str]] = {}
        self.regressions: list[Regression] = []
        self.landable: list[int] = []
        self.next_id = repository.pk * 10**10
        self.next_pull = 150_000
        self.hosts = [f"example-mi2{1 + 4 * (n % 4 == 3)}0-{n:02}" for n in range(1, MI200_HOSTS + 1)]
        # A job holds as many results at every size, so a smaller suite has fewer shards.
        shards = max(2, round(18 * share))
        sixth = shards // 6
        configs = [Config("default", shards - 2 * sixth, MI200_POOLS[0])]
        configs += [Config("inductor", sixth, MI200_POOLS[0]), Config("distributed", sixth, MI200_POOLS[1])]
        self.mi200 = Workflow("rocm-mi200", "mi200", [config for config in configs if config.shards])

    def write(self) -> None:
        self._add_outages()
        self._add_waivers()
        self._land("main", self.start, [])
        self._land(RELEASE, self.start, [])
        events = [(at, partial(self._land, "main")) for at in self._random_times(COMMITS_A_DAY * self.share)]
        events += [(at, partial(self._land, RELEASE)) for at in self._random_times(self.share)]
        events += [(at, self._propose) for at in self._random_times(PULLS_A_DAY * self.share)]
        events += [(at, self._run_mi200) for at in self._random_times(MI200_RUNS_A_DAY)]
        events += [(at, self._build_images) for at in self._nights()]
        for at, happen in sorted(events, key=lambda event: event[0]):
            happen(at)
        self.tables.finish()

    def _random_times(self, per_day: float) -> list[datetime]:
        count = round(per_day * self.days)
        seconds = (self.end - self.start).total_seconds()
        return [self.start + timedelta(seconds=int((n + self.rng.random()) * seconds / count)) for n in range(count)]

    def _nights(self) -> list[datetime]:
        return [self.end - timedelta(days=days, hours=8) for days in range(int(self.days))]

    def _add_outages(self) -> None:
        add = self.failure_plan.add_outage
        days_ago = range(0, int(self.days), 14)
        for number, days in enumerate(days_ago):
            add(self.hosts[number], self.end - timedelta(days=days + 9), 240, 0.6, "Test", GPU_HANG)
            add(self.hosts[number + 8], self.end - timedelta(days=days + 5), 48, 1, "Setup ROCm", NO_DISK)
            for pool in (*MI300_POOLS, *MI350_POOLS):
                add(pool, self.end - timedelta(days=days + 3), 3, 0.8, "Pull docker image", NO_IMAGE)

    def _add_waivers(self) -> None:
        disabled = [self.failure_plan.breakage(1)[0] for _ in range(max(3, round(1000 * self.share)))]
        for issue, planted in enumerate(disabled, 100_000):
            opened = self.start + (self.end - self.start) * self.rng.uniform(-1, 1)
            about = {"reason": f"DISABLED {planted.name}", "owner": "sim-bot", "opened_at": opened, "issue": issue}
            self.tables.add(models.Waiver, disables=True, test=planted.name, platforms=["rocm"], **about, **self.owner)
        about = {"reason": "UNSTABLE rocm-navi31", "owner": "sim-dev-01", "opened_at": self.start, "issue": 99_999}
        self.tables.add(models.Waiver, job_name="rocm-navi31", **about, **self.owner)

    def _commit(self, at: datetime, message: str, parent: str | None, pull: int | None = None) -> Row:
        sha = f"{self.rng.getrandbits(160):040x}"
        author = f"sim-dev-{self.rng.randrange(1, 300):03}"
        about = {"sha": sha, "parent": parent, "message": message, "author": author, "committed_at": at}
        return self.tables.add(models.Commit, pull=pull, files=self._files(), **about, **self.owner)

    def _files(self) -> list[str]:
        return [f"torch/part{self.rng.randrange(400)}/module{n}.py" for n in range(self.rng.randint(1, 8))]

    def _title(self) -> str:
        words = ("Fix", "Speed up", "Refactor", "Support"), ("inductor", "dynamo", "SDPA", "FSDP", "the allocator")
        return f"{self.rng.choice(words[0])} {self.rng.choice(words[1])} in case {self.rng.randrange(10**5)}"

    def _land(self, branch: str, at: datetime, workflows: Sequence[Workflow] = WORKFLOWS) -> None:
        rng = self.rng
        (position, parent) = self.tips.get(branch, (0, None))
        on_main = branch == "main"
        position = position + 1
        pull = self.landable.pop(0) if on_main and self.landable else None
        message = f"{self._title()} (#{pull})" if pull else self._title()
        ended = next((item for item in self.regressions if on_main and item.ends_at <= position), None)
        if ended:
            self.regressions.remove(ended)
            title = ended.culprit["message"].partition("\n")[0]
            message = f'Revert "{title}"\n\nThis reverts commit {ended.culprit["sha"]}.'
            pull = None
        if not on_main and parent:
            message += f"\n\n(cherry picked from commit {self.tips['main'][1]})"
        commit = self._commit(at, f"{message}\n\n{'A paragraph that says why. ' * 20}", parent, pull)
        self.tables.add(models.TrunkCommit, branch=branch, position=position, commit_id=commit["id"], **self.owner)
        self.tips[branch] = position, commit["sha"]
        if on_main and workflows and rng.random() < REGRESSIONS_A_DAY / COMMITS_A_DAY:
            self.regressions.append(Regression(self.failure_plan.breakage(20), commit, position + rng.randint(4, 30)))
        code = Code(commit["sha"], branch, self._broken() if on_main else [])
        for workflow in workflows:
            if rng.random() < workflow.on_trunk:
                self._run(workflow, code, at, "push")

    def _broken(self) -> list[PlantedFailure]:
        return [planted for regression in self.regressions for planted in regression.planted_failures]

    def _propose(self, at: datetime, workflows: Sequence[Workflow] | None = None) -> None:
        rng = self.rng
        base = self.tips["main"][1]
        inherited = self._broken()
        self.next_pull += rng.randint(1, 5)
        number = self.next_pull
        fork = rng.random() < 0.3
        title = self._title()
        pushes = [at + timedelta(hours=5 * n) for n in range(1 if workflows else rng.randint(1, 4))]
        heads = [self._commit(pushed_at, title, base) for pushed_at in pushes if pushed_at <= self.end]
        closed_at = at + timedelta(hours=rng.randint(24, 120))
        closed = closed_at < self.end
        author = heads[0]["author"]
        about = {"number": number, "title": title, "body": "A paragraph that says why. " * 40, "author": author}
        refs = {"base_branch": "main", "base_sha": base, "head_branch": f"work-{number}", "head_sha": heads[-1]["sha"]}
        times = {"created_at": at, "updated_at": heads[-1]["committed_at"], "closed_at": closed_at if closed else None}
        state = {"state": "closed" if closed else "open", "labels": ["ciflow/trunk"]}
        source = f"{author}/pytorch" if fork else "simulated/scale"
        pull = self.tables.add(
            models.PullRequest, head_repository=source, **about, **refs, **times, **state, **self.owner
        )
        for head in heads:
            place = {"sha": head["sha"], "target_branch": "main", "merge_base_sha": base, "files": head["files"]}
            self.tables.add(models.PullHead, pull_id=pull["id"], **place)
            introduced = [
                planted for _ in range(3) if rng.random() < 0.08 for planted in self.failure_plan.breakage(60)
            ]
            error = f"Kernel{rng.randrange(99)}.hip:12:3: error: use of undeclared identifier 'name{number}'"
            code = Code(head["sha"], f"work-{number}", [*inherited, *introduced], number, fork)
            code.build_error = error if rng.random() < 0.02 and not workflows else ""
            for workflow in workflows or [item for item in WORKFLOWS if rng.random() < item.on_pulls]:
                self._run(workflow, code, head["committed_at"], "pull_request" if fork else "push")
        if closed:
            self.landable.append(number)

    def _run_mi200(self, at: datetime) -> None:
        if self.rng.random() < 0.1:
            self._propose(at, [self.mi200])
        else:
            self._run(self.mi200, Code(self.tips["main"][1], "main", self._broken()), at, "schedule")

    def _build_images(self, at: datetime) -> None:
        workflow = Workflow("docker-nightly", "", [])
        sha = self.tips["main"][1]
        shared = {"origin": Origin.TRUNK, "branch": "main", "sha": sha, "pull": None, **self.owner}
        key = self._new_id()
        jobs = []
        for family in GFX.values():
            code = Code(sha, "main", [], build_error=NO_WHEEL if self.rng.random() < 0.05 else "")
            job = self._job(workflow, code, {"run_id": key, **shared}, f"docker-{family}", None, 0, at, 1)
            jobs.append(job)
            tag = f"pytorch-nightly-{sha[:7]}-rocm7.1.0-ubuntu24.04-py3.12-{family}"
            about = {"tag": tag, "name": "example/pytorch", "pushed": not job["failed"], "ingredients": {}}
            image = models.Image(job_id=job["id"], created_at=at, **about, **self.owner)
            self.tables.add_instance(parsed_image(image, job["lane_id"]))
        self._add_run(key, workflow, jobs, at, "schedule", shared, from_fork=False)

    def _new_id(self) -> int:
        self.next_id += self.rng.randint(1, 500)
        return self.next_id

    def _run(self, workflow: Workflow, code: Code, at: datetime, event: str) -> None:
        origin = Origin.PULL if code.pull else Origin.TRUNK
        shared = {"origin": origin, "branch": code.branch, "sha": code.sha, "pull": code.pull, **self.owner}
        key = self._new_id()
        prefix = f"linux-jammy-rocm-py3.10-{workflow.gpu}"
        add = partial(self._job, workflow, code, {"run_id": key, **shared})
        jobs = [add(f"{prefix} / build", None, 0, at, 1)]
        if jobs[0]["conclusion"] == "success":
            for config in workflow.configs:
                for shard in range(1, config.shards + 1):
                    job = add(f"{prefix} / test", config, shard, jobs[0]["completed_at"], 1)
                    jobs.append(job)
                    again = job["failed"] and job["completed_at"] + timedelta(minutes=30)
                    if again and again < self.end and code.pull and workflow.gpu != "mi200" and self.rng.random() < 0.2:
                        jobs.append(add(f"{prefix} / test", config, shard, again, 2))
        self._add_run(key, workflow, jobs, at, event, shared, code.fork)

    def _add_run(
        self, key: int, workflow: Workflow, jobs: Sequence[Row], at: datetime, event: str, shared: Row, from_fork: bool
    ) -> None:
        finished = all(job["status"] == COMPLETED for job in jobs)
        attempt = max(job["attempt"] for job in jobs)
        updated_at = max(job["completed_at"] or job["created_at"] for job in jobs)
        run = models.Run(id=key, attempt=attempt, created_at=at, updated_at=updated_at, event=event, **shared)
        run.workflow = workflow.name
        run.workflow_key = int(digest_of(workflow.name)[:6], 16)
        run.title = self._title()
        run.head_repository = "simulated/scale"
        run.from_fork = from_fork
        run.status = COMPLETED if finished else "in_progress"
        run.conclusion = ("failure" if any(job["failed"] for job in jobs) else "success") if finished else None
        run.listed_version = run.version
        self.tables.add_instance(run)

    def _lane(self, workflow: str, prefix: str, config: Config | None) -> int:
        about = {"workflow": workflow, "prefix": prefix, "config": config and config.name}
        about["mode"] = config.mode if config else ""
        digest = digest_of(*about.values())
        if digest not in self.lanes:
            role = "test" if config else "build"
            self.lanes[digest] = self.tables.add(models.Lane, digest=digest, role=role, **about, **self.owner)["id"]
        return self.lanes[digest]

    def _files_of(self, workflow: Workflow, config: Config, shard: int, at: datetime) -> list[SuiteFile]:
        """Return the test files of one shard.

        A workflow's configs divide the suite in proportion to their shards.
        """
        week = (at - self.start).days // 7
        key = workflow.name, len(workflow.configs), week
        if key not in self.layouts:
            layout = []
            first = 0
            total = sum(item.shards for item in workflow.configs)
            for item in workflow.configs:
                files = [file for file in self.suite.files if first <= file.id % total < first + item.shards]
                layout += self.suite.shards(files, item.shards, week)
                first += item.shards
            self.layouts[key] = layout
        before = workflow.configs[: workflow.configs.index(config)]
        return self.layouts[key][sum(item.shards for item in before) + shard - 1]

    def _job(
        self,
        workflow: Workflow,
        code: Code,
        shared: Row,
        prefix: str,
        config: Config | None,
        shard: int,
        at: datetime,
        attempt: int,
    ) -> Row:
        rng = self.rng
        key = self._new_id()
        in_focus = bool(config) and workflow.gpu == "mi200"
        job = {"id": key, "check_run_id": key, "attempt": attempt, "created_at": at, **shared}
        job |= {
            "lane_id": self._lane(workflow.name, prefix, config),
            **self._placement(workflow, prefix, config, shard),
        }
        started_at = at + timedelta(seconds=int(rng.lognormvariate(5.5, 1.3)) if config else rng.randint(5, 90))
        halt = self.failure_plan.step_failure([job["host"], job["pool"]], started_at) if config else None
        halt = ("Build", code.build_error) if code.build_error else halt
        files = self._files_of(workflow, config, shard, at) if config else []
        planted_failures = [] if halt or not config or config.mode else self._planted_failures(code, files, in_focus)
        failed = bool(halt) or any(not planted.recovered for planted in planted_failures)
        cancelled = not failed and bool(code.pull and config) and not in_focus and rng.random() < 0.05
        conclusion = "failure" if failed else "success"
        if cancelled:
            conclusion = "cancelled"
        job |= self._progress(bool(config), at, started_at, halt[0] if halt else "Test", conclusion)
        if job["status"] == COMPLETED and (failed or in_focus):
            job |= self._environment(job, workflow.gpu, at)
            self._add_log(job, halt[1] if halt else "", planted_failures)
            if in_focus and (not halt or halt[0] == "Test"):
                self._add_report(job, files, planted_failures)
        return self.tables.add(models.Job, **job)

    def _placement(self, workflow: Workflow, prefix: str, config: Config | None, shard: int) -> Row:
        rng = self.rng
        if not config:
            return {
                "name": prefix,
                "pool": "linux.12xlarge",
                "host": None,
                "runner_name": f"i-0{rng.getrandbits(64):x}",
            }
        matrix = ", ".join(filter(None, (config.name, str(shard), str(config.shards), config.pool, config.mode)))
        hosts = [host for host in self.hosts if config.pool.split(".")[-2] in host]
        host = rng.choice(hosts) if hosts else None
        count = int(config.pool[-1]) or 1
        runner = host or f"{config.pool}-b7k2x-runner-{rng.getrandbits(20):05x}"
        place = {"pool": config.pool, "host": host, "runner_name": runner, "gpu": workflow.gpu, "gpu_count": count}
        return {"name": f"{prefix} ({matrix})", "shard": shard, "num_shards": config.shards, **place}

    def _planted_failures(self, code: Code, files: Sequence[SuiteFile], in_focus: bool) -> list[PlantedFailure]:
        held = {file.id for file in files} if code.broken else ()
        broken = [planted for planted in code.broken if planted.file.id in held]
        # Out of focus, a retry is only seen in the log of a job that failed.
        if not in_focus and not broken and self.rng.random() > 0.4:
            return []
        return list({planted.test: planted for planted in (*self.failure_plan.flakes(files), *broken)}.values())

    def _progress(self, is_test: bool, at: datetime, started_at: datetime, last: str, conclusion: str) -> Row:
        steps, phases = timeline(is_test, self.rng.randint(70, 130), last, conclusion)
        start = int(started_at.timestamp())
        seconds = steps[-1][-1]
        rows = [[name, COMPLETED, result, start + began, start + ended] for name, result, began, ended in steps]
        unfinished = {"conclusion": None, "failed": False, "completed_at": None}
        if started_at > self.end:
            return {"status": "queued", **unfinished}
        begun = {"started_at": started_at, "queue_seconds": int((started_at - at).total_seconds())}
        if start + seconds > self.end.timestamp():
            done = [row for row in rows if row[-1] <= self.end.timestamp()]
            return {"status": "in_progress", "step_rows": done, **begun, **unfinished}
        completion = {"completed_at": started_at + timedelta(seconds=seconds), "duration_seconds": seconds}
        outcome = {"status": COMPLETED, "conclusion": conclusion, "failed": conclusion == "failure"}
        return {"step_rows": rows, **begun, **completion, **outcome, **phases}

    def _environment(self, job: Row, gpu: str, at: datetime) -> Row:
        week = (at - self.start).days // 7
        environment = {"image": IMAGE.format(Random(week).getrandbits(160)), "rocm": f"7.{week // 6}.0"}
        if "gpu" in job:
            machine = job["host"] or f"{gpu}{self.rng.randrange(POD_MACHINES)}"
            cards = self.rng.sample(range(8), job["gpu_count"])
            uuids = sorted(f"GPU-{digest_of(machine, card)[:16]}" for card in cards)
            environment |= {"driver": "6.14.14", "gfx": GFX[gpu], "gpu_uuids": uuids}
        return environment

    def _add_log(self, job: Row, error: str, planted_failures: Sequence[PlantedFailure]) -> None:
        failures = [explained(error, in_test=False)] if error else []
        failures += [failure_of(planted) for planted in planted_failures if not planted.recovered]
        flaky = [failure_of(planted) for planted in planted_failures if planted.recovered]
        explanation = explanation_to_json(Explanation(failures, flaky))
        self.tables.add(models.JobLog, job_id=job["id"], found=True, explanation=explanation)
        subject = models.Job(id=job["id"], created_at=job["created_at"], **self.owner)
        for position, failure in enumerate((*failures, *flaky)):
            self.tables.add_instance(failure_row(subject, position, failure, position >= len(failures)))

    def _add_report(self, job: Row, files: Sequence[SuiteFile], planted_failures: Sequence[PlantedFailure]) -> None:
        report = self.tables.add(
            models.Report, run_id=job["run_id"], attempt=job["attempt"], job_id=job["id"], happened_at=job["created_at"]
        )
        day = (job["created_at"] - self.start) / timedelta(days=1)
        packed = []
        for file in files:
            outcomes = {planted.name: planted.outcome for planted in planted_failures if planted.file is file}
            packed.append(self.suite.add_pack(report["id"], file, day, outcomes))
        report |= count_outcomes(b"".join(packed))
        for planted in planted_failures:
            error = {"test": planted.test, "outcome": planted.outcome, "message": planted.error, "failed_tries": 1}
            details = failure_of(planted).excerpt_text
            self.tables.add(models.ReportedError, report_id=report["id"], details=details, **error)
