"""The shell commands that take one step of a bisection by hand."""

import re
import shlex
from collections.abc import Sequence
from itertools import takewhile

from ingest.records.results import split_test_id

ASSIGNMENT = re.compile(r"[A-Z_][A-Z0-9_]*=")
MAX_TESTS = 5


def by_hand_commands(repository: str, branch: str, sha: str, tests: Sequence[str], reproduce: str) -> list[str]:
    """Return the lines that test a commit and upload the result. `reproduce` is the failure's own safe command."""
    lines = [f"git checkout --detach {sha}", "# Build it as the lane does, on the same GPU family."]
    flags = shlex.join(["--repo", repository, "--sha", sha, "--branch", branch, "--lane", "bisection"])
    python_tests = [test for test in tests if split_test_id(test)[0].endswith(".py") and not test.startswith("-")]
    if not python_tests:
        return [*lines, "YOUR_COMMAND > bisect.log 2>&1", f"hud upload bisect.log --result $? {flags}"]
    assignments = (word.partition("=") for word in takewhile(ASSIGNMENT.match, shlex.split(reproduce)))
    variables = "".join(f"{name}={shlex.quote(value)} " for name, _, value in assignments)
    # An id leaves out a leading test/.
    has_folder = any(f"test/{split_test_id(test)[0]}" in reproduce for test in python_tests)
    selected = shlex.join(f"test/{test}" if has_folder else test for test in python_tests[:MAX_TESTS])
    return [*lines, f"{variables}python -m pytest --junitxml=bisect.xml {selected}", f"hud upload bisect.xml {flags}"]
