"""`hud parity`: what passes in one set of reports and does not run in another, without a database."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser

from hud.core.analysis.formatting import count_text
from hud.core.services.conventions import conventions
from hud.core.services.garbage_collection import fewer_collections
from hud.management.base import HudCommand
from hud.management.terminal import escape_controls
from hud.parity.analysis.csv_rows import HEADER, csv_rows
from hud.parity.analysis.pairing import Status
from hud.parity.analysis.tally import Categories, Counts, Tally, commonest_reasons, pooled, summary, tally_files
from hud.parity.queries.report_files import FileComparison, read_side
from hud.ui.views.csv_files import write_csv
from ingest.errors import UnreadableError

SHOWN_ROWS = 15


class Command(HudCommand):
    help = "List the tests that pass in BASELINE's reports and do not run in CANDIDATE's."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("baseline", metavar="BASELINE", help="a report, zip or folder, such as CUDA's")
        parser.add_argument("candidate", metavar="CANDIDATE", help="the same for the same commit, such as ROCm's")
        parser.add_argument("--json", action="store_true", help="print one JSON object")
        parser.add_argument("--csv", type=Path, metavar="FILE", help="write a row for each test")
        parser.add_argument("--partial", action="store_true", help="compare a config that lacks a shard or is damaged")

    @fewer_collections()
    def handle(self, *args: Any, **options: Any) -> None:
        try:
            sides = [read_side(options[side], settings.HUD_LIMITS, conventions()) for side in ("baseline", "candidate")]
        except UnreadableError as error:
            remedy = "Give two JUnit reports, or zips or folders of them, within the HUD_MAX_* limits."
            raise CommandError(escape_controls(f"{error}. {remedy}")) from error
        baseline, candidate = sides
        comparison = FileComparison(baseline, candidate, conventions(), partial=options["partial"])
        if not comparison.configs:
            causes = "; ".join(f"{config}: {cause}" for config, cause in comparison.not_compared.items())
            remedy = (
                "Add the reports, or pass --partial."
                if baseline.configs & candidate.configs
                else "Name the folders alike."
            )
            raise CommandError(escape_controls(f"no config is complete on both sides ({causes}). {remedy}"))
        categories = Categories(conventions().skip_categories)
        tally = tally_files(comparison.files(), comparison.configs, categories)
        if options["csv"]:
            try:
                with options["csv"].open("w", encoding="utf-8", newline="") as file:
                    write_csv(file, HEADER, csv_rows(comparison.files(), categories, owners={}))
            except OSError as error:
                raise CommandError(f"{options['csv']} cannot be written: {error.strerror}. Choose another.") from error
        warnings = list(dict.fromkeys([*baseline.warnings, *candidate.warnings]))
        if options["json"]:
            notes = {"not_compared": comparison.not_compared, "left_out": tally.left_out, "warnings": warnings}
            self.stdout.write(json.dumps(summary(tally.counts, tally.gaps) | notes))
            return
        lines = [
            *_as_text(tally),
            *(f"Not compared: {config}: {cause}" for config, cause in comparison.not_compared.items()),
            *(f"Warning: {warning}" for warning in warnings),
        ]
        self.stdout.write("\n".join(map(escape_controls, lines)))


def _as_text(tally: Tally) -> Iterator[str]:
    yield _figures(pooled(tally.counts.values()))
    if len(tally.counts) > 1:
        yield from (f"  {config}: {_figures(counts)}" for config, counts in tally.counts.items())
    yield from _section(
        "Skipped", [f"{count:>7,}  {reason or '(no reason)'}" for reason, count in commonest_reasons(tally.gaps)]
    )
    yield from _section("Missed", [gap.test for gap in tally.gaps if gap.status == Status.MISSED])
    failed = (gap for gap in tally.gaps if gap.status == Status.FAILED)
    yield from _section("Failed", [f"{gap.test} (baseline: {gap.baseline_status.lower()})" for gap in failed])
    if tally.left_out:
        yield f"Not compared: {count_text(tally.left_out, 'test')} that may run in a config without reports"


def _figures(counts: Counts) -> str:
    agree = "n/a" if counts.agree_percent is None else f"{counts.agree_percent:.2f}%"
    gaps = f"{counts.skipped:,} skipped, {counts.missed:,} missed, {counts.failed:,} failed"
    return f"AGREE {agree} of {count_text(counts.baseline_tests, 'baseline test')}: {gaps}"


def _section(title: str, rows: list[str]) -> Iterator[str]:
    if rows:
        yield f"{title}:"
    yield from (f"  {row}" for row in rows[:SHOWN_ROWS])
    if len(rows) > SHOWN_ROWS:
        yield f"  and {len(rows) - SHOWN_ROWS:,} more; --csv lists them all"
