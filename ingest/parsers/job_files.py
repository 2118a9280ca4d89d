"""Reads one job's reports and logs from disk into one list of failures, as a server does with an upload."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ingest.errors import UnreadableError
from ingest.limits import Limits
from ingest.parsers.bundles import USAGE_NAME, read_together
from ingest.parsers.logs.evidence import merge_evidence
from ingest.parsers.logs.explain import explain
from ingest.parsers.upload_files import find_job_files
from ingest.records.failures import Environment, Explanation
from ingest.records.results import TestReport


@dataclass(frozen=True)
class JobEvidence:
    """A job's test results, and its failures from both the reports and the logs."""

    report: TestReport | None
    explanation: Explanation
    unreadable: Sequence[str]
    """One line for each file that is missing, or could not be read in whole."""


def read_job_files(paths: Sequence[Path], limits: Limits) -> JobEvidence:
    """Read the reports and logs among files, zips and folders."""
    files = find_job_files(paths, limits)
    results = [(name, path) for name, path in files.results.items() if not USAGE_NAME.search(name)]
    bundle = read_together([*files.zips, *results], limits)
    unreadable = [*files.problems, *bundle.warnings]
    # Each by itself, since in one joined log only the first failed step would count.
    logs = []
    for name, path in files.logs:
        try:
            with path.open("rb") as stream:
                logs.append(explain(stream, limits=limits))
        except (OSError, UnreadableError) as error:
            unreadable.append(f"{name} cannot be read: {error}")
    failures = {(failure.test, failure.signature): failure for log in logs for failure in log.failures}
    logged = Explanation(
        failures=list(failures.values()),
        flaky=[failure for log in logs for failure in log.flaky],
        environment=next((log.environment for log in logs if log.environment != Environment()), Environment()),
        stopped_early=any(log.stopped_early for log in logs),
    )
    merged = merge_evidence(logged, bundle.report.errors if bundle.report else ())
    return JobEvidence(bundle.report, merged, list(dict.fromkeys(unreadable)))
