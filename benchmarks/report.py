"""How long the weekly report takes for a week of 12,000 jobs, and what each further subscriber adds.

The two weeks are simulated. One MI200 lane reports 12,000 tests, as in `triage.py`; 17 other lanes have only failures,
in one job of 25. Reports go through the scheduler and the workers' own loop to an SMTP server on this machine. The peer
is building the report anew for each subscriber.
"""

import argparse
import socket
import tempfile
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from email import message_from_bytes, policy
from itertools import product
from pathlib import Path
from typing import Any

from aiosmtpd.controller import Controller
from scale_fill import analyze
from scratch import machine, start_django
from triage import COMMITS_PER_RUN, RUNS_A_DAY, SHARDS, History

FAILURE_RATE = 0.04


class Inbox:
    """An aiosmtpd handler that stores every message."""

    def __init__(self) -> None:
        self.messages: list[bytes] = []

    async def handle_DATA(self, server: Any, session: Any, envelope: Any) -> str:  # noqa: N802
        self.messages.append(envelope.content)
        return "250 OK"


def timed(action: Callable[[], object]) -> tuple[float, float]:
    """Call the action, and return its wall seconds and this process's CPU seconds."""
    began = time.perf_counter()
    cpu = time.process_time()
    action()
    return time.perf_counter() - began, time.process_time() - cpu


def add_plain_run(history: History, run: int, lane: Any, on_trunk: bool) -> None:
    """Add a run whose jobs have no reports, and fail at random."""
    from hud.ci.models.logs import signature_digest

    models = history.models
    rng = history.random
    at = history.time_of(run)
    first = history.jobs + 1
    code = {"origin": "trunk", "branch": "main", "sha": f"{(run + 1) * COMMITS_PER_RUN:040}"}
    code = code if on_trunk else {"origin": "pull", "branch": "change", "sha": f"head{first}", "pull": first}
    common = {"attempt": 1, "status": "completed", "created_at": at, **code, **history.owned}
    history.rows.append(models.Run(id=first, workflow_key=lane.pk, from_fork=False, updated_at=at, **common))
    for shard in range(1, SHARDS + 1):
        history.jobs += 1
        key = history.jobs
        failed = rng.random() < FAILURE_RATE
        placed = {"lane": lane, "shard": shard, "num_shards": SHARDS, "gpu": "mi300", "pool": "gfx942.1"}
        ended = {"started_at": at, "failed": failed, "conclusion": "failure" if failed else "success"}
        history.rows.append(models.Job(id=key, run_id=first, check_run_id=key, **placed, **ended, **common))
        if failed:
            error = f"RuntimeError: fault {rng.randrange(200)}"
            facts = {"test": f"test_x.py::test_{error[20:]}", "signature": error, "digest": signature_digest(error)}
            facts |= {"kind": "test", "generic": False, "recovered": False, "position": 0}
            history.rows.append(models.Failure(job_id=key, happened_at=at, **facts, **history.owned))


def write_history(start: datetime, lanes: int) -> Any:
    """Write two weeks of jobs, and return the repository."""
    from django.db.models import F
    from django.utils import timezone

    history = History(days=14, lanes=1)
    history.start = start
    models = history.models
    repository = history.repository
    others = [models.Lane.objects.create(digest=f"other {key}", **history.owned) for key in range(lanes - 1)]
    for run in range(14 * RUNS_A_DAY):
        history.add_commits(run)
        for shard, on_trunk in product(range(SHARDS), (True, False)):
            history.add_job(run, 0, shard, on_trunk=on_trunk, broken=shard == 0 and run // RUNS_A_DAY % 7 == 3)
        for lane, on_trunk in product(others, (True, False)):
            add_plain_run(history, run, lane, on_trunk)
        history.save()
    ended = F("started_at") + timedelta(hours=1)
    models.Job.objects.update(queue_seconds=F("id") % 900, duration_seconds=3600, completed_at=ended)
    repository.since = start
    repository.polled_at = timezone.now()
    repository.private = False
    repository.save()
    return repository


def measure(lanes: int, subscribers: int, inbox: Inbox) -> None:
    """Time building and sending last week's report, and print the results."""
    from django.db import connection
    from django.db.models import Q
    from django.utils import timezone

    from hud.core.analysis.weeks import last_whole_week, week_start
    from hud.core.models import Work
    from hud.core.models.work import WorkKind
    from hud.mail.models import Message, ReportFilter, Subscription, WeeklyReport
    from hud.mail.queries.health import health_metrics, week_selection
    from hud.mail.services.report.builder import write_report
    from hud.mail.services.report.week import ReportWeek
    from hud.mail.services.scheduling import schedule_mail
    from hud.mail.services.subscriptions import subscribe
    from hud.site.worker import run_next_work
    from hud.triage.services.changes import trunk_changed
    from tests.support.scale.fill import conclude

    def run_all_work(among: Q) -> None:
        while run_next_work(among):
            pass

    week = last_whole_week(timezone.now())
    everything = ReportFilter()
    repository = write_history(week_start(week) - timedelta(days=7), lanes)
    trunk_changed(repository, "main")
    conclude(repository)
    if connection.vendor == "postgresql":
        analyze()
    print(f"{ReportWeek(repository, week, everything).selection.jobs().count():,} jobs in the week")

    for number in range(subscribers):
        subscribe(repository, f"reader{number}@example.com", everything, (0, 0, "UTC"), is_list=True)
    Subscription.objects.update(next_at=timezone.now())
    schedule_mail()
    shared = WeeklyReport.objects.get(filter_digest=everything.digest)
    Work.objects.filter(kind=WorkKind.REPORT).exclude(key=str(shared.pk)).delete()
    build, build_cpu = timed(lambda: run_all_work(Q(kind=WorkKind.REPORT)))
    sending, sending_cpu = timed(lambda: run_all_work(Q(kind=WorkKind.EMAIL)))
    again, again_cpu = timed(lambda: write_report(repository, week, everything))
    family, family_cpu = timed(lambda: write_report(repository, week, ReportFilter("mi200")))
    page, page_cpu = timed(lambda: health_metrics(week_selection(repository, week, everything, days=14)))
    assert len(inbox.messages) == subscribers

    builds = WeeklyReport.objects.filter(messages__state=Message.State.SENT).distinct().count()
    print(f"{builds} build for {subscribers} subscribers: {build:.2f} s ({build_cpu:.2f} s of CPU)")
    print(f"composing and sending each: {sending / subscribers:.3f} s ({sending_cpu / subscribers:.3f} s of CPU)")
    print(f"peer, a build for each: {again:.2f} s more a subscriber ({again_cpu:.2f} s of CPU)")
    print(f"a build for MI200 alone: {family:.2f} s ({family_cpu:.2f} s of CPU)")
    print(f"the health page's figures for both weeks: {page:.2f} s ({page_cpu:.2f} s of CPU)")
    html = message_from_bytes(inbox.messages[0], policy=policy.default).get_body(("html",)).get_content()
    print(f"{len(html.encode()) / 1000:.0f} KB of HTML, {len(inbox.messages[0]) / 1000:.0f} KB in all")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lanes", type=int, default=18, help="each adds 672 jobs a week; default: %(default)s")
    parser.add_argument("--subscribers", type=int, default=50)
    parser.add_argument("--database-url", default="", help="an empty PostgreSQL database; default: SQLite")
    options = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    inbox = Inbox()
    server = Controller(inbox, "127.0.0.1", port, server_hostname="benchmark", ready_timeout=60)
    server.start()
    try:
        with tempfile.TemporaryDirectory() as folder:
            start_django(Path(folder), EMAIL_URL=f"smtp://127.0.0.1:{port}", DATABASE_URL=options.database_url)
            print(f"Simulated history on {'PostgreSQL' if options.database_url else 'SQLite'}; {machine()}")
            measure(options.lanes, options.subscribers, inbox)
    finally:
        server.stop()


if __name__ == "__main__":
    main()
