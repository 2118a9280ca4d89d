"""The label and the commands of a host's burn-in."""

import re
import shlex
from collections.abc import Mapping, Sequence

from ingest.parsers.refs import DISPATCH_BRANCH_PREFIX
from ingest.records.results import split_test_id

MAX_LABEL_LENGTH = 100
REPORT = "burn-in.xml"
BRANCH = f"{DISPATCH_BRANCH_PREFIX}burn-in"
RUNNER_INPUT = "runner"
"""The input by which a workflow is told which runner label to use."""


def burn_in_label(host: str) -> str:
    """Return the runner label by which a workflow reaches this host alone."""
    return f"burn-in-{re.sub(r'[^A-Za-z0-9._-]+', '-', host)}"[:MAX_LABEL_LENGTH]


def burn_in_script(repository: str, host: str, tests: Sequence[str], paths: Mapping[str, str], passes: int) -> str:
    """Return the shell commands that run a burn-in on the host and upload each run. `paths` locates the tests' files.

    The uploads name a branch of their own, so that a failure there is not one of trunk.
    """
    ids = [split_test_id(test) for test in tests]
    if ids and all(file.endswith(".py") for file, _ in ids):
        # `--` keeps a name from a stranger's log from being taken for an option.
        arguments = [shlex.quote(f"{paths.get(file) or file}::{name}") for file, name in ids]
        run = " \\\n    ".join([f"python -m pytest --junitxml={REPORT} --", *arguments])
    else:
        run = f"# Run {'the tests' if tests else 'one of its jobs'} here, and write the JUnit report to {REPORT}."
    upload = [
        "hud",
        "upload",
        REPORT,
        f"--repo={repository}",
        f"--host={host}",
        "--workflow=Burn-in",
        f"--branch={BRANCH}",
    ]
    return f"for run in $(seq {passes}); do\n  rm -f {REPORT}\n  {run}\n  {shlex.join(upload)}\ndone"
