"""`hud inspect`: what a test report or usage log holds, without a database."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser
from django.template.defaultfilters import pluralize

from hud.management.base import HudCommand
from hud.management.terminal import escape_controls
from ingest.errors import UnreadableError
from ingest.parsers.bundles import read_bundle
from ingest.records.bundles import Bundle
from ingest.records.results import Outcome, TestReport, count_outcomes
from ingest.records.usage import Usage, UsageState

SHOWN_TESTS = 50
SHOWN_MESSAGE_LENGTH = 200


class Command(HudCommand):
    help = "Read a test report, a usage log, or a zip or folder of them."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("paths", nargs="+", metavar="PATH")
        parser.add_argument("--json", action="store_true", help="print one line of JSON for each path")

    def handle(self, *args: Any, **options: Any) -> None:
        problems = []
        for path in options["paths"]:
            try:
                bundle = read_bundle(Path(path), settings.HUD_LIMITS, name=path)[None]
            except UnreadableError as error:
                problems.append(str(error))
                if options["json"]:
                    self.stdout.write(json.dumps({"path": path, "error": str(error)}))
                continue
            if options["json"]:
                self.stdout.write(json.dumps(_as_json(path, bundle)))
            else:
                self.stdout.write("\n".join(escape_controls(line) for line in _as_text(path, bundle)))
        if problems:
            remedy = "Give a JUnit report, a usage log, or a zip or folder of them, within the HUD_MAX_* limits."
            raise CommandError(escape_controls(f"{'; '.join(problems)}. {remedy}"))


def _counts(report: TestReport) -> dict[str, int]:
    return count_outcomes(b"".join(file.outcomes for file in report.files))


def _as_json(path: str, bundle: Bundle) -> dict[str, Any]:
    errors = bundle.report.errors if bundle.report else ()
    return {
        "path": path,
        "tests": _counts(bundle.report) if bundle.report else None,
        "failed": [error.test for error in errors if error.outcome is Outcome.FAILED],
        "flaky": [error.test for error in errors if error.outcome is Outcome.FLAKY],
        "warnings": list(bundle.warnings),
        "utilization": bundle.usage.summary() if bundle.usage else None,
    }


def _as_text(path: str, bundle: Bundle) -> Iterator[str]:
    yield path
    if bundle.report:
        yield from _report_lines(bundle.report)
    if bundle.usage:
        yield from _usage_lines(bundle.usage)
    if not bundle.report and not bundle.usage:
        yield "  No test report or usage log."
    yield from (f"  Warning: {warning}" for warning in bundle.warnings)


def _report_lines(report: TestReport) -> Iterator[str]:
    yield "  Tests: " + ", ".join(f"{count:,} {outcome}" for outcome, count in _counts(report).items())
    for error in sorted(report.errors, key=lambda error: -error.outcome)[:SHOWN_TESTS]:
        yield f"    {error.outcome.name:<6} {error.test}"
        message = error.message.partition("\n")[0]
        if message:
            yield f"           {message[:SHOWN_MESSAGE_LENGTH]}"
    if len(report.errors) > SHOWN_TESTS:
        yield f"    and {len(report.errors) - SHOWN_TESTS:,} more; --json lists them all"


def _usage_lines(usage: Usage) -> Iterator[str]:
    summary = usage.summary()
    if usage.state is UsageState.MONITOR_FAILED:
        yield "  Usage: the monitor failed, and measured nothing"
    else:
        samples = summary["samples"]
        yield f"  Usage: {samples:,} sample{pluralize(samples)}, CPU average {_percent(summary['cpu_avg'])}"
    if usage.state is UsageState.NO_GPU_DATA:
        yield "    No GPU data"
    for number, gpu in enumerate(summary["gpus"]):
        yield f"    GPU {number}: average {_percent(gpu['util_avg'])}, peak {_percent(gpu['util_max'])}"
    if usage.skipped_lines:
        yield f"    Lines that are not records: {usage.skipped_lines:,}"


def _percent(value: float | None) -> str:
    return "not measured" if value is None else f"{value:.1f}%"
