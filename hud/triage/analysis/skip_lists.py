"""Writes the waivers of tests as skip lists, each in the form that its test runner takes."""

import json
import re
from collections.abc import Sequence
from enum import StrEnum
from pprint import pformat

from hud.triage.analysis.waivers import NO_LANE, LaneName, WaiverFacts, matches_platforms

GTEST_ID = re.compile(r"[\w/]+::[\w/]+", re.ASCII)
PYTORCH_ID = re.compile(r"(?:.+\.py::)?(?P<suite>\w+)::(?P<name>[^:\s]+)")
NO_ISSUE = "0"
"""Not empty, since PyTorch enables the tests of the issues in a list that can be `[""]`."""
PYTEST_PLUGIN = '''"""A pytest plugin that skips the tests that GPU HUD has waivers for."""

import pytest

WAIVED = {waived}


def pytest_collection_modifyitems(items):
    for item in items:
        parts = item.nodeid.removeprefix("test/").split("::")
        for name in ("::".join(parts[start:]) for start in range(len(parts))):
            if name in WAIVED:
                item.add_marker(pytest.mark.skip(reason=WAIVED[name]))
'''


class SkipListFormat(StrEnum):
    """The test runners that a skip list can be written for."""

    PYTEST = "pytest"
    GTEST = "gtest"
    PYTORCH = "pytorch"


def skip_list(waivers: Sequence[WaiverFacts], runner: SkipListFormat, gpu: str | None, lane: LaneName = NO_LANE) -> str:
    """Return the text of the skip list for a job on this GPU family."""
    of_tests = [waiver for waiver in waivers if waiver.test]
    here = [waiver for waiver in of_tests if matches_platforms(waiver.platforms, lane, gpu)]
    match runner:
        case SkipListFormat.PYTEST:
            return _pytest_plugin(here)
        case SkipListFormat.GTEST:
            return _gtest_filter(here)
    # PyTorch knows its own platforms, such as `inductor`, but no GPU family.
    return _disabled_tests([waiver for waiver in of_tests if waiver.issue], [item for item in here if not item.issue])


def _pytest_plugin(waivers: Sequence[WaiverFacts]) -> str:
    """Write a plugin, since `--deselect` and `-k` would also drop every test whose name begins with a waived one."""
    reasons = {waiver.test: f"Waived, owned by {waiver.owner}: {waiver.url}" for waiver in waivers}
    # In ASCII, so that it reads the same whatever encoding the shell saves it in.
    return PYTEST_PLUGIN.format(waived=pformat(reasons, width=1000).encode("ascii", "backslashreplace").decode())


def _gtest_filter(waivers: Sequence[WaiverFacts]) -> str:
    """Write a value for `GTEST_FILTER`. An issue's `TestNN::test_x` is Python's, and thousands would not fit."""
    tests = {waiver.test for waiver in waivers if not (waiver.issue and "::test" in waiver.test)}
    names = sorted(test.replace("::", ".") for test in tests if GTEST_ID.fullmatch(test))
    return f"*-{':'.join(names)}\n" if names else "*\n"


def _disabled_tests(of_issues: Sequence[WaiverFacts], local: Sequence[WaiverFacts]) -> str:
    """Write PyTorch's `disabled-tests-condensed.json`. A local waiver is listed for all platforms."""
    entries: dict[str, tuple[str, str, list[str]]] = {}
    for waiver in (*of_issues, *local):
        test = PYTORCH_ID.fullmatch(waiver.test)
        if not test or not (waiver.issue or ".py::" in waiver.test):
            continue
        key = f"{test['name']} (__main__.{test['suite']})"
        platforms = list(waiver.platforms) if waiver.issue else []
        if key in entries:
            *_, earlier = entries[key]
            platforms = earlier and platforms and sorted({*earlier, *platforms})
        entries[key] = str(waiver.issue or NO_ISSUE), waiver.url, platforms
    return json.dumps(entries, indent=2, sort_keys=True) + "\n"
