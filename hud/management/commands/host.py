"""`hud host`: drains, burns in or returns a host, or prints which hosts are out of service."""

from typing import Any

from django.core.management import CommandError, CommandParser
from django.utils import timezone

from hud.core.analysis.formatting import count_text, percent_text
from hud.core.models import Repository
from hud.core.models.work import WorkKind
from hud.core.tasks.notify import notify_workers_on_commit
from hud.maintenance import queries
from hud.maintenance.analysis import burn_in_label
from hud.maintenance.services import requests
from hud.management import arguments
from hud.management.actions import send_now
from hud.management.base import HudCommand
from hud.management.repositories import get_stored_repository
from hud.triage.models import Drain
from hud.triage.queries.drains import burn_in_progress, open_drains

ACTOR = "hud host"
NEEDED_STEPS = {"reason": ["drain"], "passes": ["burn-in"], "job": ["rerun"], "by_hand": ["drain", "burn-in", "return"]}
"""The steps that each option goes with."""


class Command(HudCommand):
    help = "Drain, burn in or return a host. Without HOST, list the drained hosts."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("repository", type=arguments.repository_argument, metavar="OWNER/REPO")
        parser.add_argument("host", nargs="?", metavar="HOST", help="a host name, node name or GPU UUID")
        steps = parser.add_mutually_exclusive_group()
        for step, text in (
            ("drain", "take the host out of service"),
            ("burn-in", "start a burn-in, and print the commands to run"),
            ("return", "put the host back in service"),
            ("rerun", "re-run the jobs that failed on the host"),
        ):
            steps.add_argument(f"--{step}", dest="step", action="store_const", const=step, help=text)
        parser.add_argument("--reason", help="with --drain: why")
        parser.add_argument("--passes", type=int, metavar="N", help="with --burn-in: the clean runs needed")
        parser.add_argument("--job", type=int, action="append", metavar="ID", help="with --rerun; default: all")
        parser.add_argument(
            "--by-hand",
            action="store_const",
            const=True,
            help="only record the step: change no labels and call no webhook",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        name, step = options["host"], options["step"]
        if step and not name:
            raise CommandError(f"--{step} needs a host.", returncode=2)
        for option, steps in NEEDED_STEPS.items():
            if options[option] is not None and step not in steps:
                raise CommandError(f"--{option.replace('_', '-')} goes with --{' or --'.join(steps)}.", returncode=2)
        repository = get_stored_repository(options["repository"])
        if not name:
            self.stdout.write("\n".join(map(_headline, open_drains(repository))) or "No host is drained.")
            return
        try:
            drain = self._take_step(repository, name, options) if step else queries.find_drain(repository, name)
        except ValueError as error:
            raise CommandError(str(error)) from error
        if drain:
            self._print_drain(drain)
            return
        planned = queries.plan_drain(repository, name)
        if not planned:
            raise CommandError(f"no job ran on a host named {name!r}. See Fleet, Hosts.")
        self.stdout.write(f"{_name(planned)}: in service\nCapacity: {_capacity(planned)}")
        self.stdout.write(f"To take it out of service: --drain ({planned.get_method_display()}).")

    def _take_step(self, repository: Repository, name: str, options: dict[str, Any]) -> Drain | None:
        """Take the step that the options name, wait until it has taken effect, and return the drain."""
        requester = requests.Requester(ACTOR, may_write_to_github=True, by_hand=bool(options["by_hand"]))
        began = timezone.now()
        match options["step"]:
            case "drain":
                drain = requests.request_drain(repository, name, options["reason"] or "", requester)
            case "burn-in":
                drain = requests.request_burn_in(repository, name, options["passes"], requester)
            case "return":
                drain = requests.request_return(repository, name, requester)
            case _:
                job_ids = requests.rerun_failed_jobs(repository, name, options["job"], ACTOR)
                notify_workers_on_commit()
                self.stdout.write(
                    f"Queued {count_text(len(job_ids), 're-run')}, for `hud serve` or `hud sync` to send."
                )
                return queries.find_drain(repository, name)
        action = queries.host_actions(repository, drain.host).first()
        if action and (action.at >= began or action.state == action.State.WAITING):
            send_now(action, WorkKind.DRAIN)
            self.stdout.write(action.outcome)
            drain.refresh_from_db()
        return drain

    def _print_drain(self, drain: Drain) -> None:
        """Print a host's state, and what can be done next."""
        self.stdout.write(f"{_headline(drain)}\nCapacity: {_capacity(drain)}")
        progress = burn_in_progress(drain)
        if progress:
            self.stdout.write(progress.text)
        if drain.returned_at or not drain.drained_at:
            return
        if progress and not progress.passed_at:
            if drain.method == Drain.Method.LABELS:
                self.stdout.write(f"To target the host in a workflow: `runs-on: {burn_in_label(drain.host)}`.")
            self.stdout.write(f"On the host, in a checkout:\n{queries.burn_in_commands(drain)}")
        offers = queries.rerun_offers(drain)
        if offers:
            job_ids = " ".join(str(offer.job.id) for offer in offers)
            self.stdout.write(f"--rerun re-runs {count_text(len(offers), 'failed job')}: {job_ids}")


def _name(drain: Drain) -> str:
    return f"{drain.host} on {drain.node}" if drain.node else drain.host


def _headline(drain: Drain) -> str:
    """Return a line with a host's state, since when, and who asked."""
    steps = (
        (drain.returned_at, drain.returned_by),
        (drain.burn_in_at, drain.burn_in_by),
        (drain.drained_at, drain.drained_by),
    )
    since = next((f" since {at:%Y-%m-%d %H:%M} UTC, by {actor}" for at, actor in steps if at), ", and not confirmed")
    return f"{_name(drain)}: {drain.state.label}{since}"


def _capacity(drain: Drain) -> str:
    lost = drain.gpu_hours_lost(timezone.now()) if drain.drained_at else None
    parts = (
        drain.gpu_count and count_text(drain.gpu_count, "GPU"),
        drain.pool_share is not None and f"{percent_text(drain.pool_share)} of {drain.pool}",
        lost is not None and f"{lost:,.1f} GPU-hours lost",
    )
    return ", ".join(str(part) for part in parts if part) or "unknown"
