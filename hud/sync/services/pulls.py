"""Stores pull requests with their merge bases, and finds the one that a run was for."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, fields
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet

from hud.ci.models import Job, PullHead, PullRequest, Run
from hud.core import signals
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.core.services.notices import record_notices
from hud.github.services.client import github_for
from hud.sync.services.commits import store_commits
from ingest.records.ci import Origin, PullRecord
from ingest.sources.errors import DiffTooLargeError, MissingError, SourceError
from ingest.sources.github import MAX_COMPARED_FILES, GitHub

SLACK = timedelta(minutes=5)
"""A run can be created a little before its pull request's time, or after it closes."""
MAX_PAGES = 10


def pull_work_for(repository: Repository, run: Run) -> Work | None:
    """Return the work item that reads the run's pull request, or finds it if unnamed. None for other runs."""
    if run.pull:
        return _pull_work(repository, run.pull, run.created_at)
    return _find_pull_work(repository, run) if run.origin == Origin.PULL else None


def _pull_work(repository: Repository, number: int, happened_at: datetime) -> Work:
    return queue.new_work(repository, WorkKind.PULL, number, Priority.PULL, happened_at)


def _find_pull_work(repository: Repository, run: Run) -> Work:
    key = f"{run.head_repository}:{run.branch}"
    return queue.new_work(repository, WorkKind.FIND_PULL, key, Priority.PULL, run.created_at)


def list_pulls(work: Work) -> None:
    """Store the pull requests that changed since the last listing, and queue reading the new heads of tested ones.

    The first listing takes one page; runs name the other pull requests.
    """
    repository = work.repository
    for page_number, page in enumerate(github_for(repository).recent_pulls(), 1):
        with transaction.atomic():
            changed = _store_pulls(repository, page)
            tested = set(Run.objects.filter(repository=repository, pull__in=changed).values_list("pull", flat=True))
            heads = PullHead.objects.filter(pull__repository=repository, pull__number__in=changed)
            known_heads = set(heads.values_list("pull__number", "sha"))
            queue.requeue(
                _pull_work(repository, record.number, record.updated_at)
                for record in page
                if record.number in tested and (record.number, record.head_sha) not in known_heads
            )
        first_listing = not PullRequest.objects.filter(repository=repository).exclude(number__in=changed).exists()
        if len(changed) < len(page) or first_listing or page_number == MAX_PAGES:
            return


@transaction.atomic
def store_pull(repository: Repository, record: PullRecord) -> None:
    """Store a pull request from a webhook. Its new head is compared with trunk only once a run tests it."""
    tested = Run.objects.filter(repository=repository, pull=record.number, sha=record.head_sha)
    if _store_pulls(repository, [record]) and tested.exists():
        queue.requeue([_pull_work(repository, record.number, record.updated_at)])


def _store_pulls(repository: Repository, records: Sequence[PullRecord]) -> list[int]:
    """Store the pull requests that are new or changed, and return their numbers."""
    stored = PullRequest.objects.filter(repository=repository, number__in=[record.number for record in records])
    rows = stored.values_list("number", "updated_at", "head_sha")
    known = {number: (updated_at, sha) for number, updated_at, sha in rows}
    changed = {
        record.number: PullRequest(repository=repository, **asdict(record))
        for record in sorted(records, key=lambda record: record.number)
        if record.number not in known or _is_newer(record, *known[record.number])
    }
    names = [field.name for field in fields(PullRecord) if field.name != "number"]
    PullRequest.objects.bulk_create(
        changed.values(), update_conflicts=True, unique_fields=["repository", "number"], update_fields=names
    )
    update_target_branches(repository, list(changed))
    signals.pulls_changed.send(repository=repository, numbers=list(changed))
    signals.pulls_stored.send(repository=repository, pulls=list(changed.values()))
    return list(changed)


def _is_newer(record: PullRecord, updated_at: datetime, head_sha: str) -> bool:
    """Return whether the record is later than the stored version, or of the same time with another head."""
    if record.updated_at == updated_at:
        return record.head_sha != head_sha
    return record.updated_at > updated_at


def update_target_branches(repository: Repository, numbers: Collection[int]) -> None:
    """Delete the heads of these pull requests whose target branch is outdated, and queue reading them again.

    A pull request can be given another base, and a branch can come to count as trunk.
    """
    heads = PullHead.objects.filter(pull__repository=repository, pull__number__in=numbers)
    rows = heads.values_list("id", "target_branch", "pull__base_branch", "pull__number", "pull__updated_at")
    outdated_ids = []
    work = []
    for head_id, target, base, number, updated_at in rows:
        if target != _target_branch(repository, base):
            outdated_ids.append(head_id)
            work.append(_pull_work(repository, number, updated_at))
    if outdated_ids:
        PullHead.objects.filter(id__in=outdated_ids).delete()
        queue.requeue(work)


def _target_branch(repository: Repository, base_branch: str) -> str:
    """Return the trunk branch that a pull request with this base is judged against.

    A pull request in a stack targets the one below it, but is judged against the default branch.
    """
    return base_branch if repository.is_trunk(base_branch) else repository.default_branch


def read_pull(work: Work) -> None:
    """Fetch pull request `work.key` if it is missing or outdated, and the merge base of each head that lacks one."""
    repository = work.repository
    number = int(work.key)
    github = github_for(work.repository)
    runs = Run.objects.filter(repository=repository, pull=number).exclude(sha="")
    tested = set(runs.values_list("sha", flat=True))
    pull = PullRequest.objects.filter(repository=repository, number=number).first()
    if pull is None or runs.exclude(sha=pull.head_sha).filter(created_at__gt=pull.updated_at).exists():
        try:
            _store_pulls(repository, [github.pull(number)])
        except MissingError:
            record_notices(repository, [f"A run names pull request #{number}, which GitHub does not have."])
            return
        pull = PullRequest.objects.get(repository=repository, number=number)
    # Only Actions says whether a run is of a fork.
    runs.filter(id__lt=0).update(from_fork=pull.head_repository.lower() != repository.full_name.lower())
    for sha in sorted({pull.head_sha, *tested} - set(pull.heads.values_list("sha", flat=True))):
        _read_head(repository, github, pull, sha)
    # A run lists the pull requests that are open now, so one from before this was opened belongs to another.
    too_early = runs.filter(event__startswith="pull_request", created_at__lt=pull.created_at - SLACK)
    queue.requeue(_find_pull_work(repository, run) for run in too_early)


def _read_head(repository: Repository, github: GitHub, pull: PullRequest, sha: str) -> None:
    """Fetch and store the merge base and the changed files of one head of a pull request."""
    on_trunk = repository.is_trunk(pull.base_branch)
    head = PullHead(pull=pull, sha=sha, target_branch=_target_branch(repository, pull.base_branch))
    # Once merged, the head can be part of the branch, and would be its own merge base.
    base = pull.base_sha if on_trunk and pull.merged_at else head.target_branch
    try:
        comparison = github.compare(base, sha)
        head.merge_base_sha = comparison.merge_base.sha
        head.files = list(comparison.files)
        store_commits(repository, [comparison.merge_base], complete=True)
    except SourceError as error:
        if not _is_unobtainable(error):
            raise
    if sha == pull.head_sha:
        head.files = _changed_files(repository, github, pull, head.files)
    with transaction.atomic():
        PullHead.objects.bulk_create([head], ignore_conflicts=True)
        signals.jobs_changed.send(
            repository=repository,
            job_ids=_job_ids(Job.objects.filter(repository=repository, pull=pull.number, sha=sha)),
        )
        signals.pulls_changed.send(repository=repository, numbers=[pull.number])


def _changed_files(repository: Repository, github: GitHub, pull: PullRequest, compared: list[str]) -> list[str]:
    """Fetch a pull request's changed files. If GitHub will not list them, return those of the comparison, if whole."""
    try:
        return github.pull_files(pull.number)
    except SourceError as error:
        if not _is_unobtainable(error):
            raise
        if 0 < len(compared) < MAX_COMPARED_FILES:
            return compared
        # Part of the list could pass for a change to documentation alone.
        record_notices(repository, [f"Pull request #{pull.number} is judged without its list of files: {error}."])
        return []


def _is_unobtainable(error: SourceError) -> bool:
    return isinstance(error, DiffTooLargeError) or error.status in (404, 422)


def find_pull(work: Work) -> None:
    """Link the runs of a source branch to their pull requests. `work.key` is `OWNER/REPO:BRANCH`.

    Runs from a fork, and from a pull request that has closed, do not name theirs.
    """
    repository = work.repository
    head_repository, _, branch = work.key.partition(":")
    runs = Run.objects.filter(
        repository=repository, event__startswith="pull_request", head_repository=head_repository, branch=branch
    )
    same_source = Q(head_repository__iexact=head_repository, head_branch=branch)
    same_commit = Q(head_sha__in=runs.values("sha"), head_branch=branch)
    candidates = PullRequest.objects.filter(same_source | same_commit, repository=repository)
    if head_repository and not all(_pull_of(run, candidates) for run in runs):
        _store_pulls(repository, github_for(repository).pulls_from(head_repository.partition("/")[0], branch))
    pulls = list(candidates.all())
    for run in runs.all():
        pull = _pull_of(run, pulls)
        if pull and pull.number != run.pull:
            with transaction.atomic():
                Run.objects.filter(pk=run.pk).update(pull=pull.number)
                run.jobs.update(pull=pull.number)
                signals.jobs_changed.send(repository=repository, job_ids=_job_ids(run.jobs.all()))
                queue.requeue([_pull_work(repository, pull.number, run.created_at)])


def _pull_of(run: Run, pulls: Iterable[PullRequest]) -> PullRequest | None:
    """Return the pull request that fits the run best, among those that were open then or have its commit."""

    def was_open(pull: PullRequest) -> bool:
        return pull.created_at - SLACK <= run.created_at <= (pull.closed_at or run.created_at) + SLACK

    def rank(pull: PullRequest) -> tuple[bool, bool, bool, int]:
        return was_open(pull), pull.head_sha == run.sha, pull.number == run.pull, pull.number

    candidates = [pull for pull in pulls if was_open(pull) or pull.head_sha == run.sha]
    return max(candidates, key=rank, default=None)


def _job_ids(jobs: QuerySet[Job]) -> list[int]:
    return list(jobs.values_list("id", flat=True))
