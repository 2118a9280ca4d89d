"""A flaky test's issue, in the form from which PyTorch's test runner learns what to skip."""

import re
from collections.abc import Sequence

from hud.bot.services.links import absolute_page_url, history_url
from hud.ci.models import Failure
from hud.core.analysis.markdown import code_block, inline_code, link, shell_block
from hud.core.models import Repository
from hud.triage.queries.test_states import TestSummary
from ingest.parsers.bot_commands import MARKER_START

TITLED_TEST = re.compile(r"[^:]+::(?P<suite>\w+)::(?P<name>\w[\w\[\].,=+-]{0,150})", re.ASCII)
LABELS = ["skipped", "module: flaky-tests"]
MAX_EXAMPLES = 5


def issue_title(test: str) -> str | None:
    """Return the title `DISABLED name (__main__.Suite)`, or None for a test that this form cannot name."""
    match = TITLED_TEST.fullmatch(test)
    if not match or len(match["suite"]) >= 80:
        return None
    return f"DISABLED {match['name']} (__main__.{match['suite']})"


def family_name(gpu: str | None) -> str:
    """Return a GPU family's name as an issue shows it."""
    return gpu.upper() if gpu else "no GPU"


def issue_body(repository: Repository, flaky: Sequence[TestSummary], flakes: Sequence[Failure]) -> str:
    """Write the issue's text. `flaky` has a summary for each GPU family, and `flakes` are the latest first."""
    test = flaky[0].test
    latest = flakes[0]
    examples = list(dict.fromkeys(flake.job_id for flake in flakes))[:MAX_EXAMPLES]
    jobs = (link(f"job {job_id}", absolute_page_url(repository, "job", job_id)) for job_id in examples)
    parts = [
        # PyTorch takes a list with no platform that it knows for all of them, so the families get their own line.
        f"Platforms: {', '.join(sorted({_platform(flake) for flake in flakes}))}",
        f"GPU families: {', '.join(inline_code(family_name(item.gpu)) for item in flaky)}",
        f"{inline_code(test)} is flaky: it fails and passes on the same code.",
        "\n".join(f"- On {inline_code(family_name(item.gpu))}: {_flake_count_text(item)}" for item in flaky),
        f"See {link('its history', history_url(repository, test))}, or the latest flakes: {', '.join(jobs)}.",
        code_block(latest.error or latest.text),
    ]
    command = shell_block(latest.reproduce)
    if command:
        parts += ["To reproduce:", command]
    parts += [
        "GPU HUD overwrites edits here. Only passes on these GPU families count towards closing the issue.",
        f"{MARKER_START} issue -->",
    ]
    return "\n\n".join(parts) + "\n"


def _flake_count_text(item: TestSummary) -> str:
    return f"flaked in {item.assessment.flakes:,} of {item.runs:,} runs."


def _platform(flake: Failure) -> str:
    """Return PyTorch's name for the platform of a flake's job, judging by its lane's name and its GPU."""
    words = set(re.findall("[a-z]+", flake.job.lane.name.lower()))
    if "rocm" in words or (flake.job.gpu or "").startswith(("mi", "navi", "strix", "gfx")):
        return "rocm"
    names = {"xpu": "xpu", "win": "win", "windows": "win", "mac": "mac", "macos": "mac"}
    return next((platform for word, platform in names.items() if word in words), "linux")
