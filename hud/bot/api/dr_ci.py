"""Our verdicts in the JSON that PyTorch's `trymerge.py` reads from Dr. CI."""

from typing import Any

from django.http import HttpRequest
from ninja import Router, Schema

from hud.bot.api.writes import get_pull_or_404
from hud.bot.queries.pull_report import PullReport, pull_report
from hud.bot.queries.settings import bot_settings
from hud.bot.services.links import absolute_page_url
from hud.ci.models import Job
from hud.core.analysis.verdicts import Verdict
from hud.triage.queries.jobs import verdict_of
from hud.ui.api.base import get_repository_or_404

router = Router(tags=["pulls"])
PATH = "/{owner}/{repo}/pulls/{int:number}/drci"
CATEGORIES = {
    Verdict.NEW: "FAILED",
    Verdict.UNKNOWN: "UNKNOWN",
    Verdict.BROKEN_TRUNK: "BROKEN_TRUNK",
    Verdict.FLAKY: "FLAKY",
    Verdict.INFRA: "FLAKY",
    Verdict.UNSTABLE: "UNSTABLE",
}


class DrCiJob(Schema):
    id: int
    name: str
    head_sha: str
    conclusion: str | None
    html_url: str
    verdict: Verdict | None = None
    reason: str = ""


@router.get(PATH, response=dict[str, dict[str, list[DrCiJob]]])
def get_dr_ci(request: HttpRequest, owner: str, repo: str, number: int) -> object:
    """The head's failed jobs in Dr. CI's categories, under the pull request's number. A POST gives the same."""
    repository = get_repository_or_404(request, owner, repo)
    report = pull_report(repository, get_pull_or_404(repository, number), bot_settings(repository))
    return {str(number): _by_category(report)}


@router.post(PATH, response=dict[str, dict[str, list[DrCiJob]]], include_in_schema=False)
def post_dr_ci(request: HttpRequest, owner: str, repo: str, number: int) -> object:
    """Answer as for a GET: `trymerge.py` reads with a POST."""
    return get_dr_ci(request, owner, repo, number)


def _by_category(report: PullReport) -> dict[str, list[DrCiJob]]:
    """Sort the jobs so that `trymerge.py` excuses no more than the check does."""
    categories: dict[str, list[DrCiJob]] = {name: [] for name in (*CATEGORIES.values(), "AWAITING_APPROVAL")}
    # It ignores a cancelled job that is not listed as failed or unknown.
    verdicts = dict.fromkeys(report.resultless_jobs, (Verdict.UNKNOWN, "It ended without a result."))
    for job in report.results.jobs:
        verdict, reason = verdict_of(job)
        if job in report.unjudged:
            verdicts[job] = Verdict.UNKNOWN, "It is still to be examined."
        elif verdict:
            verdicts[job] = verdict, reason
    # It matches by name too, so one job's excuse would cover another of the same name.
    unexcused = {_name(job) for job in report.pending_jobs} | {
        _name(job) for job in verdicts if verdicts[job][0].blocks
    }
    for job, (verdict, reason) in verdicts.items():
        name = f"{_name(job)} #{job.id}" if not verdict.blocks and _name(job) in unexcused else _name(job)
        url = absolute_page_url(report.repository, "job", job.id)
        facts: dict[str, Any] = {
            "head_sha": job.sha,
            "conclusion": job.conclusion,
            "verdict": verdict,
            "reason": reason,
        }
        categories[CATEGORIES[verdict]].append(DrCiJob(id=job.id, name=name, html_url=url, **facts))
    for run in report.unapproved_runs:
        url = absolute_page_url(report.repository, "run", run.id)
        item = DrCiJob(id=run.id, name=run.workflow, head_sha=run.sha, conclusion=run.conclusion, html_url=url)
        categories["AWAITING_APPROVAL"].append(item)
    return categories


def _name(job: Job) -> str:
    """Name a job as GitHub's list of checks does."""
    return f"{job.run.workflow} / {job.name}"
