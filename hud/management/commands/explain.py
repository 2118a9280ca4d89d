"""`hud explain`: says why a job failed, from its log."""

import io
import json
import sys
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser
from rich.console import Console
from rich.text import Text

from hud.core.analysis.formatting import count_text
from hud.management.base import HudCommand
from ingest.errors import LimitError
from ingest.parsers.logs.excerpts import printable
from ingest.parsers.logs.explain import explain
from ingest.parsers.logs.rules import RuleSet, load_rules
from ingest.records.failures import Explanation, Failure

EXCERPTS = 3
LINES_ABOVE = 10
LINES_BELOW = 6


class Command(HudCommand):
    help = "Say why a CI job failed, from its log."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("logs", nargs="+", metavar="LOG", help="a log, plain or gzipped, or - for standard input")
        parser.add_argument("--json", action="store_true", help="print one JSON object for each log")
        parser.add_argument("--rules", type=Path, metavar="FILE", help="TOML rules to try before the built-in ones")

    def handle(self, *args: Any, **options: Any) -> None:
        rules = _read_rules(options["rules"])
        errors = []
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # a log can hold characters that the terminal lacks
        console = Console(file=options.get("stdout"), highlight=False, soft_wrap=True)
        for name in options["logs"]:
            try:
                with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as stream:
                    explanation = explain(stream, rules=rules, limits=settings.HUD_LIMITS)
                    error = {}
            except (OSError, LimitError) as cause:
                errors.append(_complaint(name, cause))
                explanation = Explanation()
                error = {"error": errors[-1]}
            if options["json"]:
                self.stdout.write(json.dumps({"file": name, **_as_json(explanation), **error}))
            elif not error:
                console.print(Text("\n").join(_describe(name, explanation)))
        if errors:
            raise CommandError(errors[0] + (f" ({len(errors) - 1} more could not be read)" if errors[1:] else ""))


def _read_rules(path: Path | None) -> RuleSet:
    try:
        return load_rules(path.read_text(encoding="utf-8") if path else "")
    except OSError as error:
        raise CommandError(_complaint(str(path), error)) from error
    except UnicodeDecodeError as error:
        raise CommandError(f"cannot read {path}: it is not UTF-8. Save it as UTF-8.") from error


def _complaint(name: str, cause: OSError | LimitError) -> str:
    if isinstance(cause, LimitError):
        return f"cannot read {printable(name)}: {cause}. Raise HUD_MAX_LOG_BYTES."
    return f"cannot read {printable(name)}: {cause.strerror}. Check the path."


def _as_json(explanation: Explanation) -> dict[str, object]:
    return {
        "failures": [asdict(failure) for failure in explanation.failures],
        "flaky_tests": [failure.test for failure in explanation.flaky],
        "environment": asdict(explanation.environment),
        "stopped_early": explanation.stopped_early,
        "note": explanation.note,
    }


def _describe(name: str, explanation: Explanation) -> list[Text]:
    count = len(explanation.failures)
    summary = count_text(count, "failure") if count else "nothing found"
    lines = [Text(f"{printable(name)}: {summary}", "bold")]
    if explanation.note:
        lines.append(Text(explanation.note))
    for number, failure in enumerate(explanation.failures, 1):
        lines += [Text(), *_describe_failure(number, failure)]
        if number <= EXCERPTS:
            lines += _excerpt(failure)
    if explanation.stopped_early:
        lines += [Text(), Text("The test runner stopped early, so later tests did not run.")]
    if explanation.flaky:
        lines += [Text(), Text("Failed, then passed on a retry:", "yellow")]
        lines += [Text(f"  {failure.test}  {failure.error}".rstrip()) for failure in explanation.flaky]
    ran_on = explanation.environment
    facts = {"GPU": ran_on.gfx, "ROCm": ran_on.rocm, "driver": ran_on.driver, "image": ran_on.image}
    known = [f"{label} {value}" for label, value in facts.items() if value]
    if known:
        lines += [Text(), Text("Ran on " + ", ".join(known), "dim")]
    return [*lines, Text()]


def _describe_failure(number: int, failure: Failure) -> list[Text]:
    label = failure.kind.replace("_", " ") + (", no cause found" if failure.generic else "")
    lines = [
        Text.assemble((f"{number}. {label}", "bold red"), f", line {failure.line}: ", failure.test or failure.text)
    ]
    if failure.error and (failure.test or failure.unlisted):
        lines.append(Text(f"   {failure.error}"))
    if failure.reproduce:
        lines.append(Text(f"   Reproduce: {failure.reproduce}"))
    return lines


def _excerpt(failure: Failure) -> list[Text]:
    if not failure.excerpt or not failure.line:
        return []
    first, last = failure.excerpt
    return [
        Text(
            f"   {'>' if number == failure.line else ' '} {number:>{len(str(last))}} | {line}".rstrip(),
            "bold" if number == failure.line else "dim",
        )
        for number, line in enumerate(failure.excerpt_text.split("\n"), first)
        if -LINES_ABOVE <= number - failure.line <= LINES_BELOW
    ]
