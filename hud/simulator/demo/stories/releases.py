"""Three release branches, the backports to them, and the bot that reports on Jenkins and cherry-picks.

They are written once the two weeks have been played, since they copy what happened on trunk.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from hud.simulator.demo.ci import SimulatedCI
from hud.simulator.demo.fleet import MI200_POOL, MI200_PREFIX
from hud.simulator.entities import Commit, Pull
from hud.simulator.formats import Case, job_log, junit_xml, zip_archive
from hud.simulator.truth import JobTruth

BOT = "sim-jenkins"
NEWEST = "release/2.9"
PREVIOUS = "release/2.8"
OLDEST = "release/2.7"
ERROR = "RuntimeError: HIPBLAS_STATUS_NOT_SUPPORTED when calling `hipblasLtMatmulAlgoGetHeuristic`"
JENKINS = "https://jenkins.example.com/job/pytorch/job/ci"


def release_branches(ci: SimulatedCI) -> None:
    """Add three release branches with their backports, after everything else has happened."""
    ci.at(ci.end, lambda: _Releases(ci).write())


class _Releases:
    """Writes the release branches. `broken` lists the tests that fail there after the image upgrade."""

    def __init__(self, ci: SimulatedCI) -> None:
        self.ci = ci
        self.world = ci.world
        truth = self.world.truth
        [self.upgrade] = [item for item in truth.regressions if item.cause == "image_change"]
        # Trunk has fixed the first of these, and only skips the second.
        self.broken = [*self.upgrade.tests, str(truth.landmarks["disabled_tests"][0])]
        self.tests = [*self.broken, *(test for item in truth.regressions if not item.fixed_by for test in item.tests)]
        runners = {job.runner for run in self.world.runs.values() for job in run.jobs if MI200_POOL in job.labels}
        self.runners = sorted(name for name in runners if name and not name.startswith(tuple(truth.bad_hosts)))

    def day(self, number: float) -> datetime:
        """Return the time `number` days after the start."""
        return self.ci.start + timedelta(days=number)

    def write(self) -> None:
        """Cut the three branches, and write what happens on them."""
        for branch, day in ((OLDEST, 0.1), (PREVIOUS, 0.4), (NEWEST, 4.8)):
            cut = self.world.add_commit(self.day(day), branch=branch, message=f"[{branch}] Pin the dependencies")
            self.test(cut, branch)
        self.earlier_fix()
        self.image_upgrade()
        self.fix_for_every_branch()

    def earlier_fix(self) -> None:
        """Merge a fix into the newest release. One backport of it is merged, and the other is dropped."""
        pull = self.propose(NEWEST, 5.4, "Guard against empty inputs in layer_norm (SIM-4102)")
        self.build(pull, 5.5, 1, "SUCCESS")
        self.test(self.world.merge(pull, self.day(5.7)), NEWEST)
        taken, dropped = (self.backport(pull, branch, 5.8) for branch in (PREVIOUS, OLDEST))
        self.say(pull, 5.8, f"{_created(taken)}\n\n{_created(dropped)}")
        self.build(taken, 5.9, 1, "SUCCESS")
        self.test(self.world.merge(taken, self.day(6.3)), PREVIOUS)
        dropped.closed_at = self.day(7)

    def image_upgrade(self) -> None:
        """Cherry-pick trunk's new image onto the newest release, but not the commit that works around it."""
        original = self.world.commits[self.upgrade.culprit]
        message = f"{original.message}\n(cherry picked from commit {original.sha})"
        copy = self.world.add_commit(self.day(8.5), branch=NEWEST, message=message, files=original.files)
        self.test(copy, NEWEST, self.broken, "new")
        later = self.world.add_commit(self.day(9.6), branch=NEWEST, message=f"[{NEWEST}] Update the release notes")
        self.test(later, NEWEST, self.broken)

    def fix_for_every_branch(self) -> None:
        """Merge a fix and ask the bot to backport it, which conflicts on the oldest branch."""
        pull = self.propose(NEWEST, 11.2, "Seed the dropout state of RNNs for SIM-4217")
        self.build(pull, 11.25, 1, "NOT_BUILT")
        self.build(pull, 11.4, 2, "SUCCESS")
        self.test(self.world.merge(pull, self.day(12)), NEWEST, self.broken)
        self.world.add_comment(pull, self.day(12.4), f"! cherry-pick --onto {OLDEST} {PREVIOUS} {NEWEST}")
        conflicting, clean = (self.backport(pull, branch, 12.5) for branch in (OLDEST, PREVIOUS))
        conflict = f"{_created(conflicting)}. It contains a merge conflict. Please resolve it"
        self.say(pull, 12.5, f"{conflict}\n\n{_created(clean)}\n\nNothing to cherry-pick onto the {NEWEST} branch")
        self.build(conflicting, 12.6, 1, "FAILURE")
        self.build(clean, 12.7, 1, "SUCCESS")
        self.world.truth.mark("backported", pull.number)

    def propose(self, branch: str, day: float, title: str) -> Pull:
        """Open a pull request against a release branch."""
        return self.world.add_pull(self.day(day), base_branch=branch, title=f"[{branch}] {title}", author="sim-dev-07")

    def backport(self, pull: Pull, branch: str, day: float) -> Pull:
        """Open the bot's cherry-pick of a pull request onto a branch."""
        return self.world.add_pull(
            self.day(day),
            base_branch=branch,
            branch=f"autogenerated/{branch}_cherry-pick_pr-{pull.number}",
            title=f"[AUTOGENERATED] [{branch}] {pull.title.partition('] ')[2]}",
            body=f"Cherry-pick of #{pull.number}",
            author=BOT,
        )

    def say(self, pull: Pull, day: float, text: str) -> None:
        """Comment on a pull request as the bot."""
        self.world.add_comment(pull, self.day(day), text, author=BOT)

    def build(self, pull: Pull, day: float, number: int, result: str) -> None:
        """Post the bot's comment on a finished Jenkins build."""
        link = f"Links: [Build artifacts]({JENKINS}/job/PR-{pull.number}/{number}/artifact)"
        self.say(pull, day, f"Jenkins build for {pull.head.sha} commit finished as {result}\n{link}")

    def test(self, commit: Commit, branch: str, failing: Sequence[str] = (), verdict: str = "broken_trunk") -> None:
        """Run the smoke tests on a commit of a release branch.

        The oldest branch gets no run: only Jenkins tests it, and only its pull requests.
        """
        if branch == OLDEST:
            return
        run = self.world.add_run(commit, workflow="release", branch=branch)
        lines = [f"FAILED test/{test} - {ERROR}" for test in failing]
        job = self.world.add_job(
            run,
            f"{MI200_PREFIX} / test (smoke, 1, 1, {MI200_POOL})",
            conclusion="failure" if failing else "success",
            seconds=600,
            labels=[MI200_POOL],
            runner=self.runners[run.number % len(self.runners)],
            log=job_log(*lines, script="pytest test/smoke", exit_code=1 if failing else 0, start=commit.at),
        )
        cases = [Case(test, "failed", 5, ERROR) if test in failing else Case(test, seconds=5) for test in self.tests]
        name = f"test-reports-runattempt1-test-smoke-1-1-{MI200_POOL}_{job.id}.zip"
        self.world.add_artifact(run, name, zip_archive({"test-reports/smoke.xml": junit_xml(cases)}))
        if failing:
            self.world.truth.jobs[job.id] = JobTruth((self.upgrade.cause,), frozenset([verdict]), tuple(failing))


def _created(backport: Pull) -> str:
    """Return the bot's sentence that announces a backport."""
    return f"Created branch {backport.branch} and #{backport.number}"
