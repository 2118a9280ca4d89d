"""Runs the workers' loop in this process, with progress for the person who waits."""

import sys
import time
from datetime import timedelta

from django.core.management import CommandError
from django.db.models import F, Q
from django.db.models.lookups import Exact
from django.utils import timezone
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from hud.core.analysis.formatting import count_text, duration_text
from hud.core.models import Repository, Work
from hud.core.models.work import BACKFILL_PENALTY, WorkKind
from hud.github.queries import allows_backfill, pause_end
from hud.github.services.budget import budget_of
from hud.site.worker import BlockedError, reset_progress, run_next_work
from hud.sync.queries.backlog import measure_backlog, requests_needed, time_needed
from hud.triage.services.pacing import end_pauses

MAX_RETRY_WAIT = timedelta(seconds=45)
QUIET_PAUSE = timedelta(seconds=10)
IDLE_SECONDS = 0.2
REDRAW_SECONDS = 1


class ForegroundWorker:
    """Does one repository's queued work, with a progress bar on a terminal."""

    def __init__(self, repository: Repository, *, use_github: bool = True) -> None:
        self.repository = repository
        self.use_github = use_github
        # The sum keeps SQLite from taking the repository's index, and then sorting the whole queue for each claim.
        self.among = Q(Exact(F("repository_id") + 0, repository.pk))
        if not use_github:
            self.among &= Q(needs_github=False)
        columns = (BarColumn(bar_width=16), MofNCompleteColumn(), TextColumn("{task.description}", markup=False))
        console = Console(stderr=True)
        self.progress = Progress(*columns, console=console, transient=True, disable=not sys.stderr.isatty())
        self.bar = self.progress.add_task("", total=None)
        self.done_before = measure_backlog(repository).done
        self.began = time.monotonic()
        self.drawn = 0.0
        self.estimated = not use_github
        self.announced_pause = timezone.now()

    @property
    def done(self) -> int:
        """The number of work items finished since it began. One turn of a worker can finish a batch of them."""
        return max(0, measure_backlog(self.repository).done - self.done_before)

    def run(self) -> None:
        """Work until all is done, by this process or by another. Raise CommandError if some has failed."""
        with self.progress:
            try:
                while self._step():
                    self._estimate()
                    self._draw()
            except BlockedError as error:
                raise CommandError(str(error)) from error
        reset_progress()
        failed = Work.objects.filter(self.among).exclude(error="").order_by("priority")
        first = failed.first()
        if first:
            raise CommandError(
                f"{count_text(failed.count(), 'work item')} failed, starting with '{first.label}' ({first.key}): "
                f"{first.error}. The rest is stored; run the command again to retry."
            )

    def _step(self) -> bool:
        """Run one work item or wait briefly for one, and return False once none is left."""
        if run_next_work(self.among) or end_pauses(self.among):
            return True
        now = timezone.now()
        soon = Q(due_at__lte=now) | Q(tries__gt=0, due_at__lte=now + MAX_RETRY_WAIT)
        # The last step of a round waits while other workers do the earlier ones.
        soon |= Q(kind=WorkKind.PLAN_INCIDENTS, error="")
        if not Work.objects.filter(self.among, soon, set_aside=False).exists():
            return False
        self._announce_pause()
        time.sleep(IDLE_SECONDS)
        return True

    def _announce_pause(self) -> None:
        """Print, once for each pause, that the work waits for GitHub's budget."""
        budget = budget_of(self.repository.installation).current()
        now = timezone.now()
        until = pause_end(budget, now)
        if not until and not allows_backfill(budget, now):
            until = budget.reset_at
        if self.use_github and until and until > max(self.announced_pause, now + QUIET_PAUSE):
            self.announced_pause = until
            print(f"Waiting for GitHub's rate limit, until {until:%H:%M} UTC at most. Ctrl-C is safe.", file=sys.stderr)

    def _estimate(self) -> None:
        """Print how long the sync will take, once the newest runs are listed."""
        if self.estimated:
            return
        kinds = [WorkKind.POLL, WorkKind.RUNS]
        listing = Work.objects.filter(repository=self.repository, kind__in=kinds, set_aside=False)
        if not listing.filter(priority__lt=BACKFILL_PENALTY).exists():
            self.estimated = True
            more = ", and more as older runs are listed" if listing.exists() else ""
            requests = requests_needed(self.repository)
            if requests:
                print(f"{self.repository.full_name}: {self._outlook(requests)}{more}.", file=sys.stderr)

    def _outlook(self, requests: int) -> str:
        """Word how many requests are needed, how many are left, and how long they will take."""
        budget = budget_of(self.repository.installation).current()
        done = self.done
        speed = {"seconds_per_request": (time.monotonic() - self.began) / done} if done > 100 else {}
        wait = duration_text(time_needed(requests, budget, **speed).total_seconds())
        left = f" ({budget.remaining:,} of {budget.limit:,} left this hour)" if budget.limit else ""
        return f"about {requests:,} requests{left}, {wait}"

    def _draw(self) -> None:
        """Update the progress bar, at most once a second."""
        if not self.progress.disable and time.monotonic() - self.drawn > REDRAW_SECONDS:
            self.drawn = time.monotonic()
            outlook = self._outlook(requests_needed(self.repository)) if self.use_github else ""
            done = self.done
            total = done + measure_backlog(self.repository).waiting
            self.progress.update(self.bar, completed=done, total=total, description=outlook)
