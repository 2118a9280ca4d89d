"""A bisection's plan: what to run next, and what the rest is likely to cost. Page, API and command share it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hud.bisection.analysis.commands import by_hand_commands
from hud.bisection.analysis.inputs import fill_inputs, selects_files
from hud.bisection.analysis.probabilities import Result
from hud.bisection.analysis.results import Outcome
from hud.bisection.analysis.search import Cause, Decision, Discounted, decide, expected_runs, remaining
from hud.bisection.models import Bisection, BisectionSettings
from hud.bisection.queries.regressions import Regression, read_regression
from hud.bisection.queries.settings import bisection_settings, cached_trigger, lane_problem
from hud.bisection.queries.steps import Step, read_steps
from hud.ci.models import Commit
from hud.core.analysis.formatting import short_sha
from hud.triage.models import Incident
from ingest.parsers.dispatch_triggers import DispatchTrigger

MAX_LIKELIEST = 5


class Likelihood(NamedTuple):
    """A cause that is not ruled out. `sha` is empty unless the cause is the code."""

    cause: str
    sha: str
    probability: float


@dataclass(frozen=True)
class Plan:
    """Where the search for a regression's cause stands after its `steps`."""

    regression: Regression
    settings: BisectionSettings
    steps: Sequence[Step]

    @cached_property
    def decision(self) -> Decision:
        """The position to run next, or the end."""
        positions = {commit.sha: position for position, commit in enumerate(self.regression.commits)}
        results = list(self.regression.trunk_results)
        discounted = []
        for step in self.steps:
            if step.outcome == Outcome.DISCOUNTED:
                discounted.append(Discounted(positions[step.sha], step.may_be_commit))
            elif step.outcome != Outcome.RUNNING:
                results.append(Result(positions[step.sha], step.outcome == Outcome.FAILED, step.host))
        return decide(self.regression.priors, results, discounted)

    @property
    def next_commit(self) -> Commit | None:
        """The commit to run next, or None if the search is over."""
        return None if self.decision.cause else self.regression.commits[self.decision.position or 0]

    @property
    def tests_environment(self) -> bool:
        """Whether the next run repeats the last good commit, to tell the code from the environment."""
        return self.next_commit == self.regression.commits[0]

    @property
    def likeliest(self) -> list[Likelihood]:
        """The likeliest causes that are not ruled out."""
        probabilities = self.decision.probabilities
        others = {0: Cause.ENVIRONMENT, len(probabilities) - 1: Cause.NOT_REPRODUCED}
        return [
            Likelihood(others[position], "", probabilities[position])
            if position in others
            else Likelihood(Cause.CODE, self.regression.commits[position].sha, probabilities[position])
            for position in remaining(probabilities)[:MAX_LIKELIEST]
        ]

    @property
    def runs(self) -> int:
        """An estimate of the runs that are still needed."""
        return expected_runs(self.regression.priors, self.decision.probabilities) if self.next_commit else 0

    @cached_property
    def trigger(self) -> DispatchTrigger | None:
        """The workflow's trigger at the next commit or else at the failed one, or None if neither has been read."""
        job = self.regression.job
        shas = [self.next_commit.sha, job.sha] if self.next_commit else []
        triggers = (cached_trigger(self.regression.repository, job.run.workflow_key, sha) for sha in shas)
        return next(filter(None, triggers), None)

    @property
    def inputs(self) -> dict[str, str]:
        """The inputs that a dispatch would send."""
        declared = self.trigger.inputs if self.trigger else ()
        return fill_inputs(self.settings.inputs, declared, self.regression.tests, self.regression.job.name)

    @property
    def is_filtered(self) -> bool:
        """Whether a run is limited to the failing tests' files."""
        return selects_files(self.settings.inputs, self.inputs)

    @cached_property
    def gpu_hours_per_run(self) -> float:
        """An estimate of one run's cost, and no less than the last dispatched one that gave a result took."""
        counted = [step for step in self.steps if step.run_id > 0 and step.outcome in (Outcome.PASSED, Outcome.FAILED)]
        estimate = self.regression.gpu_hours_per_run(filtered=self.is_filtered)
        return max(estimate, counted[-1].gpu_hours) if counted else estimate

    @property
    def gpu_hours(self) -> float:
        """An estimate of what the remaining runs cost."""
        return self.runs * self.gpu_hours_per_run

    @property
    def problem(self) -> str:
        """Why the next run cannot be dispatched, or "" if nothing is known against it."""
        repository, job = self.regression.repository, self.regression.job
        problem = lane_problem(repository, job)
        in_file = self.trigger.problem_with(self.inputs) if self.trigger else ""
        if in_file and self.next_commit and not problem:
            file = repository.workflow_files[str(job.run.workflow_key)]
            return f"{file} at {short_sha(self.next_commit.sha)} {in_file}."
        return problem

    @property
    def commands(self) -> list[str]:
        """The shell commands that take the next step by hand."""
        if not self.next_commit:
            return []
        regression = self.regression
        reproduce = next((failure.reproduce for failure in regression.failures if failure.reproduce), "")
        name = regression.repository.full_name
        return by_hand_commands(name, regression.branch, self.next_commit.sha, regression.tests, reproduce)


def latest_bisection(incident: Incident) -> Bisection | None:
    """Return the incident's newest bisection, or None."""
    return incident.bisections.select_related("comment").order_by("-id").first()


def read_plan(incident: Incident, bisection: Bisection | None) -> Plan:
    """Return the plan for an incident, in the lane of its latest bisection. Raise ValueError if there can be none."""
    regression = read_regression(incident, bisection.job_id if bisection else None)
    return Plan(regression, bisection_settings(incident.repository), read_steps(regression))
