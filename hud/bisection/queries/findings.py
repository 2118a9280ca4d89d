"""Words what a finished search found, or why it found nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from hud.bisection.analysis.results import Outcome
from hud.bisection.analysis.search import Cause
from hud.bisection.queries.plans import Plan
from hud.bisection.queries.steps import Step
from hud.ci.models import Commit, Job
from hud.core.analysis.formatting import count_text, short_sha
from hud.triage.analysis.suspects import JobEnvironment, environment_changes
from hud.triage.queries.job_facts import read_job_facts


class Finding(NamedTuple):
    """A cause, the evidence for it, and the culprit if the cause is the code."""

    cause: Cause
    reason: str
    culprit: Commit | None = None


def read_finding(plan: Plan) -> Finding:
    """Return the finding of a plan whose search is over."""
    commits = plan.regression.commits
    match plan.decision.cause:
        case Cause.CODE:
            position = plan.decision.position or 0
            return _culprit(plan, commits[position - 1], commits[position])
        case Cause.ENVIRONMENT:
            changes = (
                "; ".join(plan.regression.incident.environment_changes) or "The logs show no change of environment"
            )
            now = _tally(plan, commits[0], Outcome.FAILED)
            return Finding(
                Cause.ENVIRONMENT, f"The last good commit, {short_sha(commits[0].sha)}, now {now}. {changes}."
            )
        case Cause.NOT_REPRODUCED:
            now = f"{short_sha(commits[-1].sha)} failed on trunk, and now {_tally(plan, commits[-1], Outcome.PASSED)}"
            return Finding(
                Cause.NOT_REPRODUCED, f"{now}. The test may be flaky, or fail only with the rest of its shard."
            )
    return Finding(Cause.UNKNOWN, _obstacle(plan))


def _culprit(plan: Plan, parent: Commit, culprit: Commit) -> Finding:
    """Name the culprit, unless commits that were never reported may lie before it."""
    if culprit.parent != parent.sha:
        between = f"{short_sha(parent.sha)}..{short_sha(culprit.sha)}"
        return Finding(Cause.UNKNOWN, f"The culprit is in {between}, whose other commits are not stored.")
    failed, passed = _tally(plan, culprit, Outcome.FAILED), _tally(plan, parent, Outcome.PASSED)
    reason = f"{short_sha(culprit.sha)} {failed}, and its parent {short_sha(parent.sha)} {passed}."
    changes = _changes(_steps(plan, parent, Outcome.PASSED)[-1], _steps(plan, culprit, Outcome.FAILED)[-1])
    if changes:
        reason += f" The commit also changes the environment: {'; '.join(changes)}."
    return Finding(Cause.CODE, reason, culprit)


def _changes(good: Step, bad: Step) -> list[str]:
    """Describe how the image and ROCm, which a commit can pin, differ between two steps."""
    jobs = Job.objects.filter(id__in=[good.job_id or 0, bad.job_id or 0])
    facts = {job.id: job for job in read_job_facts(jobs)}
    environments = {key: JobEnvironment(image, rocm) for key, image, rocm in jobs.values_list("id", "image", "rocm")}
    return environment_changes([(facts[good.job_id or 0], facts[bad.job_id or 0])], environments)


def _obstacle(plan: Plan) -> str:
    """Say what keeps the likeliest causes from being told apart."""
    counted = {step.sha for step in plan.steps if step.outcome != Outcome.DISCOUNTED}
    skipped = {step.sha: step.note for step in plan.steps if step.sha not in counted and step.may_be_commit}
    skipped = skipped or {step.sha: step.note for step in plan.steps if step.sha not in counted}
    if skipped:
        return " ".join(
            f"{short_sha(sha)} gave no result: {note[0].lower()}{note[1:]}." for sha, note in skipped.items()
        )
    hosts = {step.host for step in plan.steps if step.outcome == Outcome.FAILED}
    if len(hosts) == 1 and "" not in hosts:
        return f"Every failure was on {hosts.pop()}, so that host may be the cause. Test on another host."
    return f"The results conflict after {count_text(len(plan.steps), 'run')}. The test may be flaky at every commit."


def _steps(plan: Plan, commit: Commit, *outcomes: Outcome) -> Sequence[Step]:
    return [step for step in plan.steps if step.sha == commit.sha and step.outcome in outcomes]


def _tally(plan: Plan, commit: Commit, outcome: Outcome) -> str:
    """Return words such as `failed 2 of 2 runs`."""
    runs = count_text(len(_steps(plan, commit, Outcome.PASSED, Outcome.FAILED)), "run")
    return f"{outcome} {len(_steps(plan, commit, outcome))} of {runs}"
