"""Runs a job's workflow on a chosen commit, once, however often a request fails or a worker dies.

GitHub dispatches on a ref and not on a SHA, so each run gets a branch of its own. That also identifies the run, keeps
it out of trunk's concurrency groups, and tells `sync` that it is no result of trunk's.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from hud.bisection.analysis.inputs import fill_inputs
from hud.bisection.models import Bisection, Dispatch, WorkflowTrigger
from hud.bisection.queries.settings import bisection_settings, cached_trigger, lane_problem
from hud.bot.models import BotAction
from hud.bot.queries.settings import waiting_actions
from hud.bot.services.action_log import finish_actions, within_cap
from hud.bot.services.reruns import REFUSED_STATUSES
from hud.ci.models import Job, Run
from hud.core.analysis.formatting import short_sha
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.github.services.budget import budget_of
from hud.github.services.client import github_for
from hud.github.services.pacing import paced_write
from hud.sync.services.runs import store_runs
from ingest.parsers.dispatch_triggers import DispatchTrigger, read_dispatch_trigger
from ingest.parsers.refs import DISPATCH_BRANCH_PREFIX
from ingest.sources.errors import PausedError, SourceError
from ingest.sources.github_dispatching import GitHubDispatcher

State = BotAction.State
SEARCH_INTERVAL = timedelta(seconds=10)
RECHECK_INTERVAL = timedelta(seconds=30)
RESEND_WAIT = timedelta(minutes=2)
"""How long a run gets to appear after a request with no clear answer."""
ACCEPTED_WAIT = timedelta(hours=1)
MAX_SENDS = 3
AWAITS_SAME_COMMIT = "Another run of this commit is in progress, which a new one could cancel."


class CappedError(ValueError):
    """Today's cap on dispatched runs is reached."""


class RefusedError(Exception):
    """The run cannot be dispatched. The message says why."""


def request_dispatch(
    repository: Repository,
    job: Job,
    sha: str,
    *,
    purpose: str,
    actor: str,
    reason: str,
    tests: Sequence[str] = (),
    inputs: Mapping[str, str] | None = None,
    bisection: Bisection | None = None,
) -> Dispatch:
    """Log and queue a run of the job's workflow on a commit, limited to the files of `tests` where it accepts that.

    `purpose`, such as `bisect/12`, starts the branch's name. An empty `actor` is automation. Raise ValueError if the
    lane cannot be dispatched, or CappedError. A later refusal is stored as the dispatch's `problem`.
    """
    problem = lane_problem(repository, job)
    if problem:
        raise ValueError(problem)
    cap = bisection_settings(repository).runs_per_day
    if not within_cap(repository, [sha], cap, BotAction.Kind.DISPATCH):
        raise CappedError(f"The daily cap of {cap:,} dispatched runs is reached.")
    with transaction.atomic():
        action = BotAction.objects.create(
            repository=repository, kind=BotAction.Kind.DISPATCH, actor=actor, reason=reason, at=timezone.now()
        )
        dispatch = Dispatch.objects.create(
            repository=repository,
            action=action,
            bisection=bisection,
            workflow_key=job.run.workflow_key,
            sha=sha,
            branch=f"{DISPATCH_BRANCH_PREFIX}{purpose}/{action.pk}-{short_sha(sha)}",
            tests=list(tests),
            job_name=job.name,
            inputs=dict(inputs or {}),
        )
        queue.enqueue([queue.new_work(repository, WorkKind.DISPATCH, dispatch.pk, Priority.BOT)])
    return dispatch


def fetch_trigger(repository: Repository, workflow_key: int, sha: str) -> DispatchTrigger:
    """Return a workflow's trigger as of a commit, reading its file from GitHub the first time."""
    trigger = cached_trigger(repository, workflow_key, sha)
    if trigger is None:
        file = repository.workflow_files.get(str(workflow_key))
        trigger = read_dispatch_trigger(_dispatcher(repository).workflow_file_at(file, sha) if file else b"")
        row = WorkflowTrigger(repository=repository, workflow_key=workflow_key, sha=sha, trigger=asdict(trigger))
        WorkflowTrigger.objects.bulk_create([row], ignore_conflicts=True)
    return trigger


def follow_dispatch(work: Work) -> None:
    """Start a requested run, find it, and delete its branch once it has ended."""
    repository = work.repository
    dispatch = Dispatch.objects.select_related("action", "run").filter(pk=work.key).first()
    if dispatch is None:
        return
    github = _dispatcher(repository)
    try:
        if not dispatch.run and _is_starting(repository, github, dispatch):
            queue.postpone(work, SEARCH_INTERVAL)
            return
    except (RefusedError, SourceError) as error:
        if isinstance(error, SourceError) and error.status not in REFUSED_STATUSES:
            raise
        with transaction.atomic():
            _save(dispatch, problem=f"{error}.")
            finish_actions([dispatch.action], State.DROPPED, dispatch.problem)
    if dispatch.run and not dispatch.run.finished:
        queue.postpone(work, RECHECK_INTERVAL)
    else:
        github.delete_ref(f"heads/{dispatch.branch}")


def _is_starting(repository: Repository, github: GitHubDispatcher, dispatch: Dispatch) -> bool:
    """Look for the run, and ask for it if need be. Return whether it is still to appear."""
    if dispatch.sent_at:
        if _find_run(repository, github, dispatch):
            return False
        if timezone.now() < dispatch.sent_at + (ACCEPTED_WAIT if dispatch.accepted else RESEND_WAIT):
            return True
        if dispatch.accepted or dispatch.sends >= MAX_SENDS:
            raise RefusedError("GitHub started no run")
    if dispatch.action.state != State.WAITING:
        return False
    trigger = fetch_trigger(repository, dispatch.workflow_key, dispatch.sha)
    inputs = _inputs(repository, dispatch, trigger)
    same_commit = Run.objects.filter(repository=repository, workflow_key=dispatch.workflow_key, sha=dispatch.sha)
    if trigger.shares_group_by_commit and same_commit.unfinished().exists():
        waiting_actions(repository).filter(pk=dispatch.action_id).update(outcome=AWAITS_SAME_COMMIT)
        return True
    _send(github, dispatch, inputs)
    return not _find_run(repository, github, dispatch)


def _inputs(repository: Repository, dispatch: Dispatch, trigger: DispatchTrigger) -> dict[str, str]:
    """Return the inputs to send, or raise RefusedError if the workflow cannot be dispatched with them."""
    inputs = fill_inputs(bisection_settings(repository).inputs, trigger.inputs, dispatch.tests, dispatch.job_name)
    inputs |= {name: value for name, value in dispatch.inputs.items() if name in trigger.inputs}
    problem = trigger.problem_with(inputs)
    if problem:
        file = repository.workflow_files.get(str(dispatch.workflow_key), "The workflow")
        raise RefusedError(f"{file} at {short_sha(dispatch.sha)} {problem}")
    return inputs


def _send(github: GitHubDispatcher, dispatch: Dispatch, inputs: dict[str, str]) -> None:
    """Create the branch and dispatch the workflow on it."""
    ref = f"heads/{dispatch.branch}"
    if not github.ref(ref):
        try:
            github.create_ref(ref, dispatch.sha)
        except SourceError as error:
            if error.status != 403:
                raise
            raise RefusedError(
                f"{error}. Creating a branch at an old commit needs write access to Contents and Workflows"
            ) from error
    before = {"sends": dispatch.sends, "sent_at": dispatch.sent_at}
    _save(dispatch, sends=dispatch.sends + 1, sent_at=timezone.now())
    try:
        github.dispatch(dispatch.workflow_key, dispatch.branch, inputs)
    except PausedError:
        # A rate limit is a clear refusal, so there is no run to wait for.
        _save(dispatch, **before)
        raise
    _save(dispatch, accepted=True)


def _find_run(repository: Repository, github: GitHubDispatcher, dispatch: Dispatch) -> bool:
    """Store the run if GitHub lists it, and return whether it does."""
    record = github.dispatched_run(dispatch.workflow_key, dispatch.branch)
    if record:
        with transaction.atomic():
            store_runs(repository, [record])
            _save(dispatch, run=Run.objects.get(pk=record.id))
            finish_actions([dispatch.action], State.DONE, f"Run {record.id}")
    return bool(record)


def _save(dispatch: Dispatch, **changes: object) -> None:
    for name, value in changes.items():
        setattr(dispatch, name, value)
    dispatch.save(update_fields=changes)


def _dispatcher(repository: Repository) -> GitHubDispatcher:
    return GitHubDispatcher(github_for(repository), functools.partial(paced_write, budget_of(repository.installation)))
