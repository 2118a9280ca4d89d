"""A CI system played in time order. Stories put events on its timeline and hooks on its jobs."""

import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from random import Random
from typing import Any, NamedTuple

from hud.simulator.demo.catalogue import Catalogue
from hud.simulator.demo.execution import USUAL_STEP_SECONDS, JobPlan
from hud.simulator.demo.fleet import BUILD, CUDA_DEFAULT, LINT, MI200_DEFAULT, MI200_RERUN_DISABLED, DemoLane, Fleet
from hud.simulator.demo.publishing import publish_job
from hud.simulator.entities import Commit, Job, Pull, Run
from hud.simulator.world import World

DAYS = 14
FIRST_ROCM_VERSION = "7.0.2"
MAINTAINERS = {f"sim-dev-{number:02}" for number in range(1, 10)}
JobHook = Callable[[JobPlan], None]
LaneHook = Callable[[DemoLane, frozenset[str]], DemoLane]


class ReservedChange(NamedTuple):
    """What a story puts in the place of an ordinary pull request's harmless change."""

    title: str
    files: list[str]
    trait: str


class SimulatedCI:
    """A timeline of events that write commits, pull requests and jobs into a world.

    A trait is a name that a story gives to something in a commit's code, such as a bug. Later commits inherit it.
    """

    def __init__(self, world: World, end: datetime, seed: int) -> None:
        self.world = world
        self.start = end - timedelta(days=DAYS)
        self.end = end
        self.now = self.start
        self.random = Random(seed)
        self._seed = seed
        self._streams: dict[str, tuple[Any, ...]] = {}
        self.reserved_changes: dict[int, ReservedChange] = {}
        self.catalogue = Catalogue(self.random)
        self.fleet = Fleet(self.random)
        self.first_image = self.new_image()
        self._timeline: list[tuple[datetime, int, Callable[[], object]]] = []
        self._sequence = itertools.count()
        self._hooks: list[JobHook] = []
        self._lane_hooks: list[LaneHook] = []
        self._traits: dict[str, frozenset[str]] = {}
        self._plans: dict[Job, JobPlan] = {}
        self._modules: dict[Run, Sequence[str]] = {}
        world.next_number = self.random.randint(4_000, 9_000)

    def day(self, number: float, give_or_take: float = 0.12) -> datetime:
        """Return a random time about `number` days after the start."""
        days = number + self.random.uniform(-give_or_take, give_or_take)
        return self.start + timedelta(seconds=int(days * 86_400))

    def at(self, moment: datetime, event: Callable[[], object]) -> None:
        """Schedule `event` to be called at the given time."""
        heapq.heappush(self._timeline, (moment, next(self._sequence), event))

    def on_job(self, hook: JobHook) -> None:
        """Register a hook that may edit the plan of every job.

        Hooks see each job in the order that they were added, until one cuts it short.
        """
        self._hooks.append(hook)

    def on_lane(self, hook: LaneHook) -> None:
        """Register a hook that, given a lane and a commit's traits, returns the lane as that commit runs it."""
        self._lane_hooks.append(hook)

    def once(self, story: str, after: datetime, lane: DemoLane, hook: JobHook) -> None:
        """Apply the hook to the lane's first trunk job after a time, and record that job as the story's landmark."""
        waiting = True

        def first_only(job: JobPlan) -> None:
            nonlocal waiting
            if waiting and job.lane == lane and not job.run.pull and job.queued_at >= after:
                waiting = False
                job.landmarks.append(story)
                hook(job)

        self.on_job(first_only)

    def play(self) -> None:
        """Call the scheduled events in time order, up to the end."""
        while self._timeline:
            next_time, _, event = self._timeline[0]
            if next_time > self.end:
                return
            heapq.heappop(self._timeline)
            self.now = next_time
            event()

    @contextmanager
    def random_stream(self, name: str) -> Iterator[None]:
        """Draw from another stream of random numbers meanwhile, which leaves the other stories as they are."""
        first_stream = self.random.getstate()
        self.random.setstate(self._streams.get(name) or Random(f"{self._seed} {name}").getstate())
        yield
        self._streams[name] = self.random.getstate()
        self.random.setstate(first_stream)

    def author(self) -> str:
        """Return the login of a random developer."""
        return f"sim-dev-{self.random.randint(1, 30):02}"

    def new_image(self) -> str:
        """Return the name of a new CI Docker image."""
        return f"registry.example.com/pytorch/ci-image:pytorch-linux-jammy-rocm-n-py3-{self.random.randbytes(20).hex()}"

    def land(self, title: str, files: Iterable[str], *, adds: str = "", removes: str = "", body: str = "") -> Commit:
        """Push a commit to trunk that adds or removes a trait, then lint and build it.

        Unless it has a `body`, it cites a pull request that is not itself simulated.
        """
        if not body:
            number = self.world.take_number()
            title += f" (#{number})"
            body = f"Pull Request resolved: https://github.com/{self.world.name}/pull/{number}"
        commit = self.world.add_commit(self.now, message=f"{title}\n\n{body}", author=self.author(), files=files)
        return self._landed(commit, {adds}, {removes})

    def propose(
        self,
        title: str,
        files: Iterable[str],
        *,
        adds: str = "",
        lanes: Sequence[DemoLane] = (MI200_DEFAULT,),
        fork: bool = False,
        keep_going: bool = True,
    ) -> Pull:
        """Open a pull request on trunk's tip, with a ciflow label for each lane that needs one.

        Only maintainers push to the repository itself. With `fork`, it comes from a fork's branch called main.
        """
        author = self.author()
        labels = [f"ciflow/{lane.workflow}" for lane in lanes if not lane.standalone]
        if keep_going:
            labels.append("keep-going")
        pull = self.world.add_pull(
            self.now,
            title=title,
            files=files,
            author=author,
            fork=f"{author}/pytorch" if fork or author not in MAINTAINERS else None,
            branch="main" if fork else f"{author}/change-{self.world.next_number}",
            labels=labels,
        )
        self._traits[pull.head.sha] = self._traits[pull.base_commit.sha] | {adds}
        self._test_pull(pull, lanes)
        return pull

    def amend(self, pull: Pull, lanes: Sequence[DemoLane] = (MI200_DEFAULT,)) -> None:
        """Push a new head with the same traits to a pull request, and test it."""
        traits = self._traits[pull.head.sha]
        self._traits[self.world.push(pull, self.now).sha] = traits
        self._test_pull(pull, lanes)

    def merge(self, pull: Pull) -> Commit:
        """Merge a pull request as PyTorch's bot does, bringing its traits to trunk."""
        added = self._traits[pull.head.sha] - self._traits[pull.base_commit.sha]
        return self._landed(self.world.merge(pull, self.now, by_bot=True), set(added), set())

    def run_on_trunk(self, lane: DemoLane) -> None:
        """Start a scheduled run of a lane on trunk's tip."""
        tip = self.world.branches[self.world.default_branch][-1]
        self._build_and_test(self.world.add_run(tip, workflow=lane.workflow, event="schedule", at=self.now), lane)

    def run_dispatched(self, run: Run, lane: DemoLane, modules: Sequence[str]) -> None:
        """Add the jobs of a dispatched run. With `modules`, each shard runs only those of its test files."""
        self._traits.setdefault(run.commit.sha, frozenset())
        self._modules[run] = modules
        self._build_and_test(run, lane)

    def rerun_failed_jobs(self, run: Run) -> None:
        """Start a new attempt of a run, in which its failed jobs run again."""
        failed = [job for job in run.jobs if job.attempt == run.attempt and job.conclusion == "failure"]
        for placeholder in self.world.rerun(run, failed, self.now):
            run.jobs.remove(placeholder)
        for job in failed:
            self._execute(run, self._plans[job].lane, self.now, self._plans[job].shard)

    def _landed(self, commit: Commit, added: set[str], removed: set[str]) -> Commit:
        """Record a new trunk commit's traits, then lint and build it."""
        inherited = self._traits[commit.parents[0]] if commit.parents else frozenset()
        self._traits[commit.sha] = (inherited | added) - removed
        self._lint_and_build(self.world.add_run(commit, workflow=LINT.workflow))
        return commit

    def _test_pull(self, pull: Pull, lanes: Sequence[DemoLane]) -> None:
        self._lint_and_build(self.world.add_run(pull.head, workflow=LINT.workflow, pull=pull))
        for lane in lanes:
            tag = None if lane.standalone else f"ciflow/{lane.workflow}/{pull.number}"
            self._build_and_test(self.world.add_run(pull.head, workflow=lane.workflow, branch=tag, pull=pull), lane)

    def _lint_and_build(self, run: Run) -> None:
        self._execute(run, LINT, self.now)
        self._execute(run, BUILD, self.now)

    def _build_and_test(self, run: Run, lane: DemoLane) -> None:
        """Run the jobs that a lane needs first and, if they pass, its shards."""
        for hook in self._lane_hooks:
            lane = hook(lane, self._traits[run.commit.sha])
        ready_at = self.now
        needs = [lane.build, lane.pull_image] if lane.image_pool else [lane.build]
        for needed in [] if lane.standalone else needs:
            job = self._execute(run, needed, ready_at)
            if not job or job.completed_at > self.end:
                return
            ready_at = job.completed_at
            if job.conclusion != "success":
                self.world.add_job(run, f"{lane.prefix} / test", conclusion="skipped", created_at=ready_at)
                return
        for shard in range(1, lane.shards + 1):
            self._execute(run, lane, ready_at, shard)

    def _execute(self, run: Run, lane: DemoLane, queued_at: datetime, shard: int = 1) -> Job | None:
        """Plan one job, let the hooks edit the plan, and publish it. Return None if a hook omitted it."""
        machine, runner, started_at = self.fleet.place(lane.pool, queued_at)
        runs_suites = lane.kind == "test" and lane != MI200_RERUN_DISABLED
        usual_seconds = USUAL_STEP_SECONDS[lane.kind].items()
        plan = JobPlan(
            run=run,
            lane=lane,
            shard=shard,
            traits=self._traits[run.commit.sha],
            machine=machine,
            runner=runner,
            queued_at=queued_at,
            started_at=started_at,
            seed=self.random.getrandbits(48),
            step_seconds={name: round(usual * self.random.uniform(0.8, 1.25)) for name, usual in usual_seconds},
            suites=self.catalogue.shard(lane.config, shard, lane.shards) if runs_suites else [],
            image=self.first_image,
            rocm=FIRST_ROCM_VERSION,
            extras=list(lane.extras),
        )
        if self._modules.get(run):
            plan.suites = [suite for suite in plan.suites if suite.file.removesuffix(".py") in self._modules[run]]
        if lane == CUDA_DEFAULT:
            plan.move_to_cuda()
        # The stories are about the AMD fleet.
        for hook in [] if lane == CUDA_DEFAULT else self._hooks:
            if not plan.is_cut_short:
                hook(plan)
        job = None if plan.omitted else publish_job(self.world, plan)
        for story in plan.landmarks:
            self.world.truth.mark(story, job.id if job else run.id)
        if job:
            machine.busy_until = job.completed_at
            self._plans[job] = plan
        return job
