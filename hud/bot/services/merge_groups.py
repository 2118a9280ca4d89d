"""Sets the check on a pull request's merge group, without which a merge queue that requires it times out."""

import copy
from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta

from django.utils import timezone

from hud.bot.models import BotSettings, PullThread
from hud.bot.queries.pull_report import PullReport, pull_report
from hud.bot.queries.required_lanes import matches_workflow
from hud.bot.services.checks import GITHUB_STATES, send_check
from hud.bot.services.comment_text import headline
from hud.bot.services.links import absolute_page_url
from hud.bot.services.prioritizing import prioritize_inputs
from hud.bot.services.scheduling import refresh_comments, settings_if_enabled
from hud.bot.services.threads import save_thread, thread_of, writer_for
from hud.ci.models import PullRequest, Run
from hud.core.models import Repository
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from ingest.parsers.refs import MERGE_GROUP_EVENT, MERGE_GROUP_PREFIX, merge_group_pull

RUNS_APPEAR_WITHIN = timedelta(minutes=5)
VERDICT_WAIT = timedelta(minutes=1)


def poll_merge_groups(repository: Repository) -> None:
    """Store which pull requests have a merge group. The branches tell, even of a group that starts no run."""
    refs = writer_for(repository).matching_refs(f"heads/{MERGE_GROUP_PREFIX}")
    groups = {merge_group_pull(ref.removeprefix("heads/")): sha for ref, sha in refs.items()}
    threads = PullThread.objects.filter(repository=repository).exclude(group_sha="")
    threads.exclude(number__in=[number for number in groups if number]).update(group_sha="")
    for number, sha in groups.items():
        if number:
            _follow(thread_of(repository, number), sha)


def runs_changed(repository: Repository, shas: Collection[str]) -> None:
    """Follow the merge groups that these commits' runs belong to, which a webhook brings before the next poll."""
    if not shas or not settings_if_enabled(repository):
        return
    runs = Run.objects.filter(repository=repository, sha__in=shas, event=MERGE_GROUP_EVENT)
    recent = runs.filter(created_at__gt=timezone.now() - RUNS_APPEAR_WITHIN).order_by("created_at")
    for number, sha, created_at in recent.values_list("pull", "sha", "created_at"):
        thread = thread_of(repository, number) if number else None
        # An earlier group's runs are cancelled when a new group takes its place.
        if thread and (not thread.group_seen_at or created_at > thread.group_seen_at):
            _follow(thread, sha)


def _follow(thread: PullThread, sha: str) -> None:
    if sha != thread.group_sha:
        repository = thread.repository
        save_thread(thread, group_sha=sha, group_seen_at=timezone.now().replace(microsecond=0))
        if not PullRequest.objects.filter(repository=repository, number=thread.number).exists():
            queue.enqueue([queue.new_work(repository, WorkKind.PULL, thread.number, Priority.BOT)])
        refresh_comments(repository, [thread.number])


def publish_group_check(settings: BotSettings, thread: PullThread, head_report: PullReport) -> timedelta:
    """Write the check on the merge group's commit, unless it is unchanged. Return when to look again, or zero.

    Scarce lanes often run on the pull request alone. So once its runs have had time to appear, the group is not kept
    waiting for a workflow that it did not start, and if it started none, the head's result stands.
    """
    repository = head_report.repository
    group = copy.copy(head_report.pull)
    group.head_sha = thread.group_sha
    report = pull_report(repository, group, settings)
    prioritize_inputs(report)
    starting = max(timedelta(), (thread.group_seen_at or timezone.now()) + RUNS_APPEAR_WITHIN - timezone.now())
    url = absolute_page_url(
        repository, *(("commit", group.head_sha) if report.results.runs else ("pull", group.number))
    )
    if not starting:
        started = {run.workflow for run in report.results.runs}
        silent = [
            name
            for name in report.required.silent
            if name in head_report.required.silent or any(matches_workflow(name, workflow) for workflow in started)
        ]
        report = replace(report, required=replace(report.required, silent=silent))
    is_idle = report.nothing_ran and not report.pending_runs and not report.results.jobless_runs
    if is_idle and not starting:
        state, title = (
            GITHUB_STATES[head_report.state],
            f"Nothing ran in the queue. On the head: {headline(head_report)}",
        )
    else:
        state, title = GITHUB_STATES[report.state], headline(report)

    last = thread.group_check
    check = {"sha": group.head_sha, "state": state, "title": title}
    if not check.items() <= last.items():
        # GitHub does not reopen a completed check run.
        reuses_run = last.get("sha") == group.head_sha and (state != "pending" or last["state"] == state)
        save_thread(thread, group_check={})
        run_id = send_check(
            repository, thread, group.head_sha, state, title, url, last["run_id"] if reuses_run else None
        )
        save_thread(thread, group_check=check | {"run_id": run_id})
    return VERDICT_WAIT if report.unjudged else starting if state == "pending" else timedelta()
