"""Previews an operator's log rules on stored logs, and saves them."""

from contextlib import suppress
from dataclasses import dataclass

from hud.ci.models import Job, JobLog
from hud.ci.queries.stored_logs import open_log
from hud.core.models import Repository
from hud.sync.services.reanalysis import reexplain_history
from ingest.limits import MB
from ingest.parsers.logs.rules import RuleMatch, load_rules, preview_rules

MAX_LOGS = 300
MAX_BYTES = 300 * MB
"""A preview answers while its user waits."""
MATCHES_PER_LOG = 3


@dataclass(frozen=True)
class RulePreview:
    """How many logs a preview read, and the lines that matched in each job's log."""

    logs_read: int
    matches: list[tuple[Job, list[RuleMatch]]]


def preview_on_stored_logs(repository: Repository, rules: str) -> RulePreview:
    """Return what the rules match in the newest stored logs. Raises RuleError."""
    load_rules(rules)
    logs = JobLog.objects.filter(job__repository=repository, size__lte=MAX_BYTES).exclude(stored_as="")
    matches = []
    logs_read = 0
    total_bytes = 0
    for log in logs.select_related("job").defer("explanation", "chunks").order_by("-job__created_at")[:MAX_LOGS]:
        total_bytes += log.size
        if total_bytes > MAX_BYTES:
            break
        with suppress(FileNotFoundError), open_log(log) as stream:
            logs_read += 1
            log_matches = preview_rules(stream, rules, limit=MATCHES_PER_LOG)
            if log_matches:
                matches.append((log.job, log_matches))
    return RulePreview(logs_read, matches)


def save_rules(repository: Repository, rules: str, *, apply: bool) -> int:
    """Validate and save the repository's rules. Raises RuleError.

    With `apply`, stored jobs are queued to be explained again. Returns how many.
    """
    load_rules(rules)
    repository.log_rules = rules
    repository.save(update_fields=["log_rules"])
    return reexplain_history(repository) if apply else 0
