"""`hud backtest`: how often the verdicts would have been right, with no hindsight.

In the JSON, `dr_ci_jobs` is null without Dr. CI's comments. Scores are under `gpu_hud`, `baseline` and `dr_ci`, with
`cases`, `pulls`, `right`, `right_percent` (rounded down; null with too few), `unknown`, `breaks`, `breaks_excused`,
`innocent` and `innocent_blamed`. A case has `job`, `url`, `pull`, `subject`, `outcome`, `verdicts`, `reason` and a
`grade`: `right`, `unknown`, `break_excused` or `innocent_blamed`.
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

from django.core.management import CommandParser
from rich.console import Console
from rich.progress import track

from hud.ci.queries.selections import DAY_CHOICES, DEFAULT_DAYS, Selection
from hud.core.analysis.formatting import count_text
from hud.core.links import absolute_url, page_url
from hud.core.models import Repository
from hud.core.services.garbage_collection import fewer_collections
from hud.management import arguments
from hud.management.base import HudCommand
from hud.management.repositories import get_stored_repository
from hud.triage.analysis.scores import Backtest, BacktestCase, Grade, Score
from hud.triage.queries.backtest import backtest_of, jobs_to_backtest
from hud.triage.services.backtest.cases import backtest_jobs

SHOWN_JOBS = 20
MISTAKES = {Grade.BREAK_EXCUSED: "Real breaks missed", Grade.INNOCENT_BLAMED: "Changes wrongly blamed"}


class Command(HudCommand):
    help = "Score past verdicts, made without hindsight, against what happened later."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("repository", type=arguments.repository_argument, metavar="OWNER/REPO")
        parser.add_argument(
            "--days",
            type=int,
            choices=DAY_CHOICES,
            default=DEFAULT_DAYS,
            help="how many days to score, ending at the newest job (default: %(default)s)",
        )
        parser.add_argument("--json", action="store_true", help="print the scores and every case as JSON")

    @fewer_collections()
    def handle(self, *args: Any, **options: Any) -> None:
        repository = get_stored_repository(options["repository"])
        selection = Selection.latest(repository, options["days"])
        job_ids = list(jobs_to_backtest(selection).values_list("id", flat=True))
        rows = track(
            backtest_jobs(repository, job_ids),
            "Judging",
            total=len(job_ids),
            console=Console(stderr=True),
            transient=True,
            disable=not sys.stderr.isatty(),
        )
        backtest = backtest_of(rows)
        if options["json"]:
            self.stdout.write(json.dumps(_as_json(selection, backtest)))
        else:
            self.stdout.write("\n".join(_as_text(selection, backtest)))


def _job_url(repository: Repository, case: BacktestCase) -> str:
    return absolute_url(page_url(repository, "job", case.job))


def _as_json(selection: Selection, backtest: Backtest) -> dict[str, Any]:
    comparisons = {
        comparison.name: {
            "scores": {
                score.judge: vars(score) | {"right_percent": score.right_percent} for score in comparison.scores
            },
            "cases": [
                vars(case) | {"grade": case.grade(), "url": _job_url(selection.repository, case)}
                for case in comparison.cases
            ],
        }
        for comparison in backtest.comparisons
    }
    return {
        "repository": selection.repository.full_name,
        "since": selection.since.isoformat(),
        "until": selection.until.isoformat(),
        "summary": f"{backtest.headline} {backtest.caution}".strip(),
        "failed_jobs": backtest.failed_jobs,
        "dr_ci_jobs": None,
        **comparisons,
    }


def _as_text(selection: Selection, backtest: Backtest) -> Iterator[str]:
    yield f"{backtest.headline} {backtest.caution}".strip()
    yield (
        f"From {selection.since:%Y-%m-%d} to {selection.last:%Y-%m-%d}, pull requests had "
        f"{count_text(backtest.failed_jobs, 'failed job')}, and later events explain {backtest.explained_jobs:,}, "
        "wholly or in part."
    )
    for comparison in backtest.comparisons:
        if comparison.cases:
            yield f"\n{comparison.title:<32}{'Right':>20}{'Unknown':>10}{'Breaks missed':>17}{'Wrongly blamed':>18}"
            yield from (_score_line(score.judge.label, score) for score in comparison.scores)
    for grade, title in MISTAKES.items():
        by_job = {case.job: case for case in backtest.graded(grade)}
        if by_job:
            yield f"\n{title}, in {count_text(len(by_job), 'job')}"
            for case in list(by_job.values())[:SHOWN_JOBS]:
                yield f"  #{case.pull} {_job_url(selection.repository, case)}  {case.outcome.text}."
            if len(by_job) > SHOWN_JOBS:
                yield f"  and {len(by_job) - SHOWN_JOBS:,} more; --json lists them all"


def _score_line(name: str, score: Score) -> str:
    percent = "" if score.right_percent is None else f" ({score.right_percent}%)"
    right = f"{score.right:,} of {score.cases:,}{percent}"
    excused = f"{score.breaks_excused:,} of {score.breaks:,}"
    blamed = f"{score.innocent_blamed:,} of {score.innocent:,}"
    return f"  {name:<30}{right:>20}{score.unknown:>10,}{excused:>17}{blamed:>18}"
