"""Commits that break trunk."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from functools import partial

from hud.simulator.demo.ci import FIRST_ROCM_VERSION, SimulatedCI
from hud.simulator.demo.execution import ExpectedCause, JobPlan, PlantedFailure
from hud.simulator.demo.fleet import DemoLane
from hud.simulator.demo.stories.routine import harmless_change
from hud.simulator.entities import Commit, Pull, Run
from hud.simulator.truth import RegressionTruth

NEXT_ROCM_VERSION = "7.1.0"


def reverted_regression(ci: SimulatedCI) -> None:
    """Merge a pull request despite its failures, then revert it. Two innocent ones inherit them meanwhile."""
    cause = "reverted_regression"
    suite = ci.catalogue.claim()
    tests = sorted(ci.random.sample(suite.runnable, 2))
    title = f"[ROCm] Vectorize the loads in {suite.subject_of(tests[0])}"
    error = "RuntimeError: Expected the input to be aligned to 16 bytes, but its address is {address}"
    merged_at = ci.day(2.9)
    reverted_at = ci.day(4.2)

    def propose() -> None:
        pull = ci.propose(title, [suite.source], adds=cause)
        ci.world.truth.mark(cause, pull.number)
        ci.at(merged_at, partial(merge, pull))

    def merge(pull: Pull) -> None:
        culprit = ci.merge(pull)
        ci.at(reverted_at, partial(revert, pull, culprit))

    def revert(pull: Pull, culprit: Commit) -> None:
        link = f"https://github.com/{ci.world.name}/pull/{pull.number}"
        body = f"This reverts commit {culprit.sha}.\n\nReverted {link} because it broke the ROCm tests"
        fix = ci.land(f'Revert "{title} (#{pull.number})"', culprit.files, removes=cause, body=body)
        ci.world.truth.regressions.append(RegressionTruth(cause, tuple(tests), culprit.sha, fix.sha))

    def inherit() -> None:
        ci.world.truth.mark("inherited_regression", ci.propose(*harmless_change(ci)).number)

    ci.at(merged_at - timedelta(hours=7), propose)
    for hours in (9, 17):
        ci.at(merged_at + timedelta(hours=hours), inherit)
    _break_tests(ci, cause, tests, error, culprit_title=title)


def open_regression(ci: SimulatedCI) -> None:
    """Merge a pull request that never ran on ROCm and breaks MI200 alone, among other suspects. Nobody fixes it."""
    cause = "open_regression"
    suite = ci.catalogue.claim()
    test = ci.random.choice(suite.runnable)
    title = f"Use a larger tile in {suite.subject_of(test)}"
    error = "RuntimeError: HIP error: invalid configuration argument"
    merged_at = ci.day(12.75)

    def propose() -> None:
        pull = ci.propose(title, [suite.source, f"test/{suite.file}"], adds=cause, lanes=())
        ci.world.truth.mark(cause, pull.number)
        ci.at(merged_at, partial(merge, pull))

    def merge(pull: Pull) -> None:
        ci.world.truth.regressions.append(RegressionTruth(cause, (test,), ci.merge(pull).sha))

    def land_another_suspect() -> None:
        with ci.random_stream(cause):
            ci.land(*harmless_change(ci))

    ci.at(merged_at - timedelta(hours=5), propose)
    for minutes in (-12, -9, -6, -3, 3, 6):
        ci.at(merged_at + timedelta(minutes=minutes), land_another_suspect)
    _break_tests(ci, cause, [test], error, gpus=["mi200"])


def image_change(ci: SimulatedCI) -> None:
    """Break a test with a new ROCm release. The image stays, and a later commit works around it."""
    cause = "image_change"
    suite = ci.catalogue.claim()
    test = ci.random.choice(suite.runnable)
    image = ci.new_image()
    fixed_at = ci.day(7.2)
    error = "RuntimeError: HIPBLAS_STATUS_NOT_SUPPORTED when calling `hipblasLtMatmulAlgoGetHeuristic`"

    def upgrade() -> None:
        files = [".ci/docker/build.sh", ".ci/docker/common/install_rocm.sh"]
        ci.at(fixed_at, partial(work_around, ci.land("[ROCm] Update the CI image", files, adds=cause)))

    def work_around(culprit: Commit) -> None:
        title = f"[ROCm] Fall back to rocBLAS in {suite.subject_of(test)}"
        fix = ci.land(title, [suite.source], adds=f"{cause}_fixed")
        change = (FIRST_ROCM_VERSION, NEXT_ROCM_VERSION)
        ci.world.truth.regressions.append(RegressionTruth(cause, (test,), culprit.sha, fix.sha, change))

    def use_new_image(job: JobPlan) -> None:
        if cause in job.traits:
            job.image = image
            job.rocm = NEXT_ROCM_VERSION

    ci.at(ci.day(6.1), upgrade)
    ci.on_job(use_new_image)
    _break_tests(ci, cause, [test], error)


def _break_tests(
    ci: SimulatedCI,
    cause: str,
    tests: Sequence[str],
    error: str,
    gpus: Collection[str] = ("mi200", "mi300"),
    culprit_title: str = "",
) -> None:
    """Fail the tests on commits that have the trait `cause`, and not yet `{cause}_fixed`."""
    first_failing_runs: dict[DemoLane, Run] = {}

    def fair_verdicts(job: JobPlan) -> tuple[str, ...]:
        if job.run.pull:
            return ("new",) if job.run.pull.title == culprit_title else ("broken_trunk",)
        first = first_failing_runs.setdefault(job.lane, job.run)
        if first is job.run and len(first_failing_runs) == 1:
            return ("new",)
        return ("new", "broken_trunk") if first.commit is job.run.commit else ("broken_trunk",)

    def fail(job: JobPlan) -> None:
        if cause in job.traits and f"{cause}_fixed" not in job.traits and job.gpu in gpus and job.runs(tests[0]):
            job.mishaps |= dict.fromkeys(tests, PlantedFailure(error, ExpectedCause(cause, fair_verdicts(job))))

    ci.on_job(fail)
