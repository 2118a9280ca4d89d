"""The part of the comment on tests that a pull request newly skips."""

from hud.bot.queries.pull_report import PullReport
from hud.core.analysis.formatting import count_text
from hud.core.analysis.markdown import details_block, escape_text, inline_code
from hud.parity.queries.pull_skips import NewSkips

MAX_FAMILIES = 4
MAX_REASONS = 3
MAX_TESTS = 10


def skips_clause(report: PullReport) -> str:
    """Count the newly skipped tests for the headline, or return nothing."""
    tests = {test.test for found in report.new_skips for test in found.tests}
    return f"{count_text(len(tests), 'test')} newly skipped" if tests else ""


def skips_paragraphs(report: PullReport) -> list[str]:
    """Return, for each GPU family, a sentence with the commonest reasons and a folded list of the tests."""
    return [paragraph for found in report.new_skips[:MAX_FAMILIES] for paragraph in (_summary(found), _tests(found))]


def _summary(found: NewSkips) -> str:
    gpu, baseline = (escape_text(name.upper(), 40) for name in (found.gpu, found.baseline))
    verb = "passes" if len(found.tests) == 1 else "pass"
    lines = [f"**This skips {count_text(len(found.tests), 'test')} on {gpu} that {verb} on {baseline}.**"]
    for reason, count in found.reasons[:MAX_REASONS]:
        lines.append(f"- {inline_code(reason) if reason else 'No reason given'}: {count_text(count, 'test')}")
    return "\n".join(lines)


def _tests(found: NewSkips) -> str:
    lines = [f"- {inline_code(test.test)}" for test in found.tests[:MAX_TESTS]]
    if len(found.tests) > MAX_TESTS:
        lines.append(f"- and {len(found.tests) - MAX_TESTS:,} more")
    return details_block("Newly skipped tests", ["\n".join(lines)])
