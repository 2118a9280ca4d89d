"""The check that branch protection can require: a check run from an App, and a commit status from a plain token."""

from hud.bot.models import PullThread
from hud.bot.queries.pull_report import PullReport
from hud.bot.services.comment_text import headline
from hud.bot.services.links import absolute_page_url
from hud.bot.services.threads import renew_lock, save_thread, writer_for
from hud.core.analysis.markdown import link
from hud.core.models import Repository
from hud.core.models.digests import digest_of
from hud.github.services.client import app_login
from hud.triage.queries.commits import CommitState

CHECK_NAME = "GPU HUD"
GITHUB_STATES = {CommitState.PASSING: "success", CommitState.PENDING: "pending", CommitState.BLOCKED: "failure"}


def write_check(thread: PullThread, report: PullReport, *, verify: bool = False) -> None:
    """Set the check on the head commit, unless it is unchanged. The caller holds the thread's lock.

    With `verify`, it is written even if it is unchanged.
    """
    repository = report.repository
    sha = report.pull.head_sha
    as_app = bool(app_login(report.repository))
    state = GITHUB_STATES[report.state]
    title = headline(report)
    digest = digest_of(sha, state, title, as_app)
    if digest == thread.check_digest and not verify:
        return
    # GitHub does not reopen a completed check run, so one that is pending again is a new run.
    reuses_run = thread.check_sha == sha and thread.check_digest and (state != "pending" or thread.check_state == state)
    check_run_id = thread.check_run_id if reuses_run else None
    save_thread(thread, check_digest="")
    url = absolute_page_url(repository, "pull", thread.number)
    check_run_id = send_check(repository, thread, sha, state, title, url, check_run_id)
    save_thread(thread, check_sha=sha, check_run_id=check_run_id, check_state=state, check_digest=digest)


def send_check(
    repository: Repository, thread: PullThread, sha: str, state: str, title: str, url: str, check_run_id: int | None
) -> int | None:
    """Set the check on a commit. As an App, update the check run if one is given, and return the run's id."""
    renew_lock(thread)
    writer = writer_for(repository)
    if not app_login(repository):
        writer.set_status(sha, CHECK_NAME, state, title, url)
        return None
    summary = f"This passes when every result is in and no failure is new or unknown. {link('Details', url)}"
    return writer.set_check_run(sha, CHECK_NAME, state, {"title": title, "summary": summary}, url, check_run_id)
