"""Distinguishes failures of the machine, the network and the CI service from those of the code."""

import re
from collections.abc import Iterable, Sequence

from hud.core.analysis.formatting import count_text
from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.edits import names_a_line
from hud.triage.analysis.facts import FailureFacts, PullRequestFacts
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import Cause, ExplainedVerdict, nearest_first
from ingest.records.failures import FailureKind

INFRA_STEP = re.compile(
    r"""^(?:post|run\ actions/)|\b(?:set[ -]?up|check[ -]?out|pull|fetch|clone|download|upload|log[ -]?in|credentials?
    |authenticate|cache|initiali[sz]e|install|runner|tear[ -]?down|clean[ -]?up|docker\ image)\b""",
    re.IGNORECASE | re.VERBOSE,
)
CODE_STEP = re.compile(
    r"^(?:run\ )?(?:\w+\ )?(?:tests?|build|compile|lint)\b(?!\ (?:artifact|report|result|log))"
    r"|\band\ (?:run|test|build)\b",
    re.IGNORECASE,
)
CI_SETUP_FILES = re.compile(r"^\.(?:github|ci|circleci)/|(?:^|/)(?:Dockerfile|requirements[^/]*\.txt$|\.gitmodules$)")
DETERMINISTIC_KINDS = (FailureKind.BUILD, FailureKind.LINT, FailureKind.IMPORT)
"""Two people can make the same such mistake, so only a pass on the same code shows that one is a flake."""
SERVICE_KINDS = (FailureKind.NETWORK, FailureKind.REGISTRY)
KNOWN_CAUSES: dict[str, str] = {
    FailureKind.RUNNER: "The runner failed",
    FailureKind.REGISTRY: "The image registry failed",
    FailureKind.NETWORK: "The network failed",
    FailureKind.DISK: "The disk was full",
    FailureKind.GPU_FAULT: "The GPU or its driver failed",
    FailureKind.SLOW_STEP: "A set-up step used up the time limit",
}
ROAMING_KINDS = (*KNOWN_CAUSES, FailureKind.CRASH, FailureKind.TIMEOUT, FailureKind.OUT_OF_MEMORY)
"""Kinds that can hit whichever test is running, so that their signature's history in other tests matters."""


def is_infra_step(step: str) -> bool:
    """Return whether a step's name says that none of the change's code runs in it."""
    return bool(INFRA_STEP.search(step)) and not CODE_STEP.search(step)


def has_known_cause(sighting: FailureFacts) -> bool:
    """Return whether the failure's kind and step alone show that the infrastructure caused it.

    Runs that passed say nothing about such a failure.
    """
    if sighting.generic or sighting.test or sighting.kind not in KNOWN_CAUSES:
        return False
    if sighting.kind == FailureKind.SLOW_STEP:
        _, _, quoted_step = sighting.signature.partition("'")
        return is_infra_step(quoted_step)
    if sighting.kind == FailureKind.RUNNER:
        return True
    if sighting.job.failed_step:
        return is_infra_step(sighting.job.failed_step)
    return sighting.kind == FailureKind.REGISTRY


def cannot_flake(failure: FailureFacts) -> bool:
    """Return whether an error follows from the code alone.

    A build also fails when a download does, so its error must name a line.
    """
    if failure.kind == FailureKind.BUILD:
        return names_a_line(failure.signature)
    return failure.kind in DETERMINISTIC_KINDS and not failure.generic


def touches_ci_setup(proposal: PullRequestFacts) -> bool:
    """Return whether a pull request edits workflows, images, requirements or submodules."""
    return includes_ci_setup(proposal.files)


def includes_ci_setup(files: Iterable[str]) -> bool:
    """Return whether any of the files is a workflow, an image's recipe, or a list of requirements or submodules."""
    return any(CI_SETUP_FILES.search(file) for file in files)


def machine_verdict(sighting: FailureFacts, alike: Sequence[FailureFacts]) -> ExplainedVerdict | None:
    """Return `infra` if this is a suspect machine's usual error, unless the change has it on other machines too.

    `alike` are the other failures with the same signature.
    """
    job = sighting.job
    fault = sighting.fault
    if not fault:
        return None
    same_change = [other for other in alike if other.job.change == job.change and other.test == sighting.test]
    if not has_known_cause(sighting) and any(not other.fault and not other.recovered for other in same_change):
        return None
    return ExplainedVerdict(
        Verdict.INFRA,
        f"Known error of {'pool' if fault.is_pool else 'host'} {fault.name}, which {fault.reason}.",
        Cause.POOL if fault.is_pool else Cause.HOST,
        nearest_first((other.job for other in alike if other.fault and other.fault.name == fault.name), job),
        machine=fault.name,
    )


def known_cause_verdict(
    sighting: FailureFacts, alike: Sequence[FailureFacts], proposal: PullRequestFacts, retried: bool
) -> ExplainedVerdict:
    """Return `infra` for a plain infrastructure error, or `unknown` if the pull request may have caused it.

    A change can break its own set-up or kill its runner, which shows when nobody else is hit.
    """
    job = sighting.job
    cause = KNOWN_CAUSES[sighting.kind]
    others = _concurrent_failures(sighting, alike)
    if not others and not retried and not job.on_trunk:
        again = [
            other.job
            for other in alike
            if other.job.repeats(job) and other.job.shard == job.shard and (not job.host or other.job.host != job.host)
        ]
        edits_setup = sighting.kind in (*SERVICE_KINDS, FailureKind.SLOW_STEP) and touches_ci_setup(proposal)
        if again or edits_setup:
            why = f"in {len(again) + 1} runs of this job" if again else "after an edit to the job's set-up"
            reason = f"{cause}, but only with this change and {why}, so the change may be the cause."
            return ExplainedVerdict(Verdict.UNKNOWN, reason, jobs=nearest_first(again, job))
    where = f" in step '{job.failed_step}'" if job.failed_step and sighting.kind != FailureKind.SLOW_STEP else ""
    also = f", as in {count_text(len(others), 'job')} of other changes at the time" if others else ""
    return ExplainedVerdict(Verdict.INFRA, f"{cause}{where}{also}.", Cause.INFRA, [other.job for other in others])


def outage_verdict(sighting: FailureFacts, alike: Sequence[FailureFacts]) -> ExplainedVerdict | None:
    """Return `infra` for an error that could be the code's, but that hit unrelated changes at the same time."""
    outside_code = not sighting.test and is_infra_step(sighting.job.failed_step)
    if sighting.generic or not (outside_code or sighting.kind in (*SERVICE_KINDS, FailureKind.DISK)):
        return None
    others = _concurrent_failures(sighting, alike)
    changes = {other.job.change for other in others}
    if len(changes) < THRESHOLDS.outage_changes:
        return None
    reason = f"The same error hit {count_text(len(others), 'job')} of {len(changes)} other changes at the time."
    return ExplainedVerdict(Verdict.INFRA, reason, Cause.INFRA, [other.job for other in others])


def _concurrent_failures(failure: FailureFacts, same_signature: Sequence[FailureFacts]) -> list[FailureFacts]:
    """Return one failure for each job of an unrelated change that began at about the same time."""
    job = failure.job
    others = {
        other.job.id: other
        for other in same_signature
        if abs(other.job.began - job.began) <= THRESHOLDS.outage_gap
        and other.job.change != job.change
        and not (job.author and other.job.author == job.author)
    }
    return sorted(others.values(), key=lambda other: (abs(other.job.began - job.began), other.job.id))
