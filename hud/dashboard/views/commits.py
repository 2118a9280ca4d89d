"""The pages of a commit and a pull request, which both list jobs by lane."""

import re
from dataclasses import replace

from django.db.models import Exists, OuterRef, Q
from django.http import Http404, HttpRequest, HttpResponse

from hud.accounts.queries import visible_repositories
from hud.bot.queries.pull_report import pull_report
from hud.bot.queries.required_lanes import required_lanes
from hud.bot.queries.settings import bot_settings
from hud.bot.queries.untested_lanes import ran_on_gpu
from hud.ci.models import Commit, PullHead, PullRequest, Report, Run, TrunkCommit
from hud.ci.queries.merge_status import RevertIndex, positioned_commits, pull_outcomes, reverted_commit
from hud.core.models import Repository
from hud.releases.models import Backport
from hud.releases.queries.backports import backports_of, jenkins_builds, results_of_commits
from hud.releases.views.sources import BackportSource, backport_sources
from hud.triage.queries.commits import CommitResults, commit_results
from hud.triage.queries.track_record import overrules_of_pull
from hud.ui.views.base import render_page, repository_page
from hud.ui.views.tables import build_table
from ingest.parsers.refs import MERGE_GROUP_EVENT
from ingest.parsers.tickets import ticket_keys
from ingest.records.ci import Origin

MAX_TICKETS = 20
SHA = re.compile(r"[0-9a-f]{7,64}")
PULL_COLUMNS = {"number": "number", "title": "title", "author": "author", "state": "state", "updated": "updated_at"}


def _results_context(results: CommitResults) -> dict[str, object]:
    """Return the template variables that `ui/results.html` needs."""
    return {
        "results": results,
        "run_reports": Report.objects.filter(run__in=results.runs, job=None).select_related("run"),
    }


def _originals(request: HttpRequest, repository: Repository, **which: object) -> list[BackportSource]:
    """Return what a pull request or commit is a backport of."""
    backports = list(Backport.objects.filter(repository=repository, **which))
    return list(backport_sources(request, repository, backports).values())


def _reverting_shas(repository: Repository, commit: Commit) -> list[str]:
    """Return the SHAs of the commits that revert this one, on any trunk branch."""
    shas = {RevertIndex(repository).of(position) for position in positioned_commits(repository, Q(pk=commit.pk))}
    return sorted(shas - {""})


@repository_page
def commit_page(request: HttpRequest, repository: Repository, sha: str) -> HttpResponse:
    """Show a commit's jobs by lane, and its pull request, reverts and backports. The SHA may be shortened."""
    commits = Commit.objects.filter(repository=repository, sha__startswith=sha.lower())
    commit = commits.first() if SHA.fullmatch(sha.lower()) else None
    if not commit:
        raise Http404("No synced run tested this commit, and it is not on a trunk branch.")
    results = commit_results(repository, commit.sha)
    heads = PullHead.objects.filter(pull__repository=repository, sha=commit.sha)
    return render_page(
        request,
        repository,
        "dashboard/commit.html",
        commit=commit,
        branches=TrunkCommit.objects.filter(commit=commit).values_list("branch", flat=True),
        head_of=heads.values_list("pull__number", flat=True),
        landed=PullRequest.objects.filter(repository=repository, number=commit.pull or 0).first(),
        originals=_originals(request, repository, sha=commit.sha),
        reverts=reverted_commit(commit),
        reverted_by=_reverting_shas(repository, commit),
        has_parent=Commit.objects.filter(repository=repository, sha=commit.parent or "").exists(),
        other_runs=Run.objects.filter(repository=repository, sha=commit.sha, origin=Origin.OTHER).order_by("-id")[:20],
        **_results_context(results),
    )


@repository_page
def pull_page(request: HttpRequest, repository: Repository, number: int) -> HttpResponse:
    """Show a pull request: its head commit's jobs by lane, the bot's comment, and whether it landed."""
    pull = PullRequest.objects.filter(repository=repository, number=number).first()
    if not pull:
        raise Http404("No run that has been read names this pull request.")
    runs = Run.objects.filter(repository=repository, pull=number).exclude(sha=pull.head_sha)
    tested = runs.exclude(event=MERGE_GROUP_EVENT).values("sha")
    queued = runs.filter(event=MERGE_GROUP_EVENT).values("sha")
    head = pull.heads.filter(sha=pull.head_sha).first()
    results = commit_results(repository, pull.head_sha)
    settings = bot_settings(repository)
    required = required_lanes(settings, results, head.files if head else ())
    lacks_gpu_tests = not ran_on_gpu(results) and pull_report(repository, pull, settings, results).lacks_gpu_tests
    return render_page(
        request,
        repository,
        "dashboard/pull.html",
        pull=pull,
        head=head,
        head_is_stored=Commit.objects.filter(repository=repository, sha=pull.head_sha).exists(),
        earlier_heads=Commit.objects.filter(repository=repository, sha__in=tested).order_by("-committed_at"),
        merge_groups=Commit.objects.filter(repository=repository, sha__in=queued).order_by("-committed_at"),
        merge_status=pull_outcomes(repository, [pull])[number],
        ticket_keys=ticket_keys(f"{pull.title}\n{pull.body}", repository.ticket_projects)[:MAX_TICKETS],
        originals=_originals(request, repository, pull=number),
        backports=backports_of(repository, number, visible_repositories(request.user)),
        builds=jenkins_builds(repository, number),
        overrules=build_table(request, overrules_of_pull(repository, number), {}, prefix="overrule_", size=10),
        **_results_context(replace(results, awaited_lanes=len(required.silent), lacks_gpu_tests=lacks_gpu_tests)),
    )


@repository_page
def pulls_page(request: HttpRequest, repository: Repository) -> HttpResponse:
    """List the tested pull requests, or with `into` the open ones for a branch. `text` searches titles and authors."""
    tested = Run.objects.filter(repository=repository, pull=OuterRef("number"))
    into = request.GET.get("into", "").strip()
    chosen = Q(base_branch=into, state="open") if into else Q(Exists(tested))
    phrase = request.GET.get("text", "").strip()
    if phrase:
        chosen &= Q(title__icontains=phrase) | Q(author__iexact=phrase.removeprefix("@"))
    listed = PullRequest.objects.filter(chosen, repository=repository).defer("body")
    pulls = build_table(request, listed, PULL_COLUMNS, "-updated", size=25)
    results = results_of_commits(repository, {pull.head_sha for pull in pulls.page})
    merge_statuses = pull_outcomes(repository, list(pulls.page))
    rows = [(pull, results[pull.head_sha], merge_statuses[pull.number]) for pull in pulls.page]
    return render_page(request, repository, "dashboard/pulls.html", pulls=pulls, rows=rows, into=into, phrase=phrase)
