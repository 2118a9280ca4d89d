"""Adds and removes repositories, and changes what is read of them."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import transaction
from django.utils import timezone

from hud.ci.models import Job, JobLog, PullRequest, Run, TestFile, TrunkCommit
from hud.ci.queries.results import pruned_until
from hud.core import signals
from hud.core.models import Notice, Repository, Work
from hud.core.models.work import WorkKind
from hud.core.queries.batching import batches
from hud.core.queries.repositories import named
from hud.core.services import queue
from hud.github.models import CachedReply
from hud.github.services.budget import clear_pauses
from hud.github.services.client import github_for
from hud.github.services.installations import installation_on
from hud.sync.services.download_policy import request_evidence
from hud.sync.services.polling import poll_work
from hud.sync.services.pulls import pull_work_for
from hud.sync.services.runs import commit_work, is_branch_in_scope, job_list_work
from hud.sync.services.trunk import change_default_branch, reclassify_branches
from hud.sync.services.visibility import REFUSALS
from ingest.records.ci import RepositoryRecord
from ingest.scope import preset_for
from ingest.sources.errors import MissingError, SourceError

DEFAULT_HISTORY = timedelta(days=14)
LOCAL_OWNER = "local"
"""The owner of a repository that has no name on GitHub."""
PUBLIC_API = "https://api.github.com"
# Also takes the URL of the repository, or of any page in it, as people paste it.
NAME = re.compile(
    r"(?:https?://[^/]+/|git@[^:]+:|(?:www\.)?github\.com/)?([\w-]+/(?!\.+(?:/|$))[\w.-]+?)(?:\.git)?(?:[/?#].*)?",
    re.ASCII,
)
RUNS_PER_BATCH = 20


def parse_repository_name(text: str) -> str:
    """Return `OWNER/REPO` from a name or a pasted URL. Raises ValueError."""
    match = NAME.fullmatch(text.strip())
    if not match:
        raise ValueError(f"{text!r} is not a repository. Write it as OWNER/REPO, like pytorch/pytorch.")
    return match[1]


def find_repository(name: str) -> Repository | None:
    """Return the stored repository with this name, or None."""
    return Repository.objects.filter(named(name)).first()


def add_repository(name: str, since: datetime | None = None) -> Repository:
    """Check the repository on GitHub, and store it if it is new. Raises SourceError."""
    local = Repository.objects.filter(named(name), local=True).first()
    if local and local.owner.lower() == LOCAL_OWNER:
        return local
    clear_pauses()
    try:
        installation = installation_on(name)
        record = _look_up(name, installation)
    except SourceError as error:
        # The poll of a stored one hides it, and says so.
        stored = local or (error.status in REFUSALS and find_repository(name))
        if stored:
            return stored
        raise
    if local:
        _link_to_github(local)
    preset = preset_for(record.full_name)
    if settings.GITHUB_API_URL != PUBLIC_API:
        preset = {field: value for field, value in preset.items() if not field.startswith("s3_")}
    facts = {
        "full_name": record.full_name,
        "default_branch": record.default_branch,
        "private": record.private,
        "html_url": record.html_url,
        "installation": installation,
        "simulated": settings.HUD_SIMULATED,
        "since": since or timezone.now() - DEFAULT_HISTORY,
    }
    known = find_repository(name) or find_repository(record.full_name)
    if known:
        return known
    repository, _ = Repository.objects.get_or_create(slug=record.full_name.lower(), defaults=facts | preset)
    return repository


@transaction.atomic
def _link_to_github(repository: Repository) -> None:
    """Turn a local repository into one that is synced from GitHub.

    The order of commits and the pull requests were guessed from runs, and are now read.
    """
    TrunkCommit.objects.filter(repository=repository).delete()
    PullRequest.objects.filter(repository=repository).delete()
    Repository.objects.filter(pk=repository.pk).update(local=False, next_poll_at=None)
    repository.local = False
    runs = list(Run.objects.filter(repository=repository))
    pull_work = (pull_work_for(repository, run) for run in runs)
    queue.requeue([*commit_work(repository, runs), *filter(None, pull_work)])


def _look_up(name: str, installation: int | None) -> RepositoryRecord:
    """Fetch the repository from GitHub. Raises MissingError, with advice, if the token cannot see it."""
    try:
        return github_for(Repository(full_name=name, installation=installation)).repository()
    except MissingError as error:
        raise MissingError(
            f"GitHub does not show {name} to this token. Check the name; a private one needs a token that can read it.",
            error.status,
        ) from error


def set_workflows(repository: Repository, globs: Sequence[str]) -> None:
    """Replace the scope with these workflows. `*` reads everything."""
    repository.workflows = [] if "*" in globs else list(globs)
    repository.jobs = []
    repository.branches = []
    repository.focus = []
    repository.baseline_jobs = []
    save_scope(repository)


@transaction.atomic
def save_scope(repository: Repository) -> None:
    """Save the scope and the S3 URLs. After a change of scope, what it adds is read, and what is stored stays."""
    before = Repository.objects.get(pk=repository.pk)
    repository.save(
        update_fields=["workflows", "jobs", "branches", "focus", "baseline_jobs", "s3_logs_url", "s3_artifacts_url"]
    )
    _apply_scope(before, repository)


@transaction.atomic
def save_trunk_branches(repository: Repository, globs: Sequence[str], default_branch: str = "") -> None:
    """Save the branches that count as trunk beside the built-in ones, and judge the stored history again.

    Only a local repository takes a `default_branch`.
    """
    before = Repository.objects.get(pk=repository.pk)
    repository.release_branches = list(globs)
    repository.save(update_fields=["release_branches"])
    _apply_scope(before, repository)
    if repository.local and default_branch:
        change_default_branch(repository, default_branch)


def _apply_scope(before: Repository, repository: Repository) -> None:
    """Reclassify the branches whose status changed and, if the scope did, read what it adds and drop what it ends."""
    reclassify_branches(before, repository)
    if before.scope == repository.scope:
        return
    Work.objects.filter(repository=repository, kind=WorkKind.RUNS).delete()
    Notice.objects.filter(repository=repository, text__startswith="No workflow matches").delete()
    runs = Run.objects.filter(repository=repository, id__gt=0, deleted=False)
    if before.jobs != repository.jobs:
        queue.requeue(job_list_work(repository, run, in_focus=False) for run in runs.exclude(ignored_job_ids=[]))
    if before.focus and not (repository.focus and set(repository.focus) <= set(before.focus)):
        passed = Job.objects.filter(repository=repository, log=None).passed().exclude(gpu__in=before.focus)
        if repository.focus:
            passed = passed.filter(gpu__in=repository.focus)
        for run in runs.filter(id__in=passed.values("run_id"), created_at__gt=pruned_until(repository)):
            request_evidence(repository, run, [])
    _drop_unread_runs(repository)
    request_sync(repository, repository.since)


def _drop_unread_runs(repository: Repository) -> None:
    """Delete the runs outside the scope of which nothing was read yet, so that they cost no request."""
    unread = Run.objects.filter(repository=repository, id__gt=0, listed_version="", jobs=None)
    dropped = [
        run
        for run in unread
        if not repository.scope.has_workflow(run.workflow, repository.workflow_files.get(str(run.workflow_key), ""))
        or not is_branch_in_scope(repository, run)
    ]
    for batch in batches(dropped):
        Work.objects.filter(repository=repository, kind=WorkKind.JOBS, key__in=[run.id for run in batch]).delete()
        Run.objects.filter(id__in=[run.id for run in batch]).delete()
        signals.runs_changed.send(repository=repository, shas={run.sha for run in batch})


@transaction.atomic
def request_sync(repository: Repository, since: datetime) -> None:
    """Queue a listing of every run since then, and retry whatever failed before."""
    Repository.objects.filter(pk=repository.pk, since__gt=since).update(since=since)
    repository.since = min(repository.since, since)
    queue.retry_now(repository)
    queue.requeue([poll_work(repository, since)])


def remove_repository(repository: Repository) -> None:
    """Delete the repository with all its data and stored logs.

    Works in batches, so that other repositories go on syncing. If it is stopped, calling it again finishes it.
    """
    Work.objects.filter(repository=repository).delete()
    while True:
        run_ids = list(Run.objects.filter(repository=repository).values_list("id", flat=True)[:RUNS_PER_BATCH])
        if not run_ids:
            break
        logs = JobLog.objects.filter(job__run__in=run_ids).exclude(stored_as="")
        for name in logs.values_list("stored_as", flat=True):
            default_storage.delete(name)
        Run.objects.filter(id__in=run_ids).delete()
    for file in TestFile.objects.filter(repository=repository):
        file.delete()
    repository.delete()
    # Cached responses are keyed by URL, not by repository, and only save requests.
    CachedReply.objects.all().delete()
