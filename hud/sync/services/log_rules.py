"""An operator's log rules: tried on stored logs, then saved."""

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
    logs_read: int
    matches: list[tuple[Job, list[RuleMatch]]]


def preview_on_stored_logs(repository: Repository, rules: str) -> RulePreview:
    """What the rules match in the newest stored logs. Raises RuleError."""
    load_rules(rules)
    logs = JobLog.objects.filter(job__repository=repository, size__lte=MAX_BYTES).exclude(stored_as="")
    matches = []
    read = 0
    size = 0
    for log in logs.select_related("job").defer("explanation", "chunks").order_by("-job__created_at")[:MAX_LOGS]:
        size = size + log.size
        if size > MAX_BYTES:
            break
        with suppress(FileNotFoundError), open_log(log) as stream:
            read += 1
            found = preview_rules(stream, rules, limit=MATCHES_PER_LOG)
            if found:
                matches.append((log.job, found))
    return RulePreview(read, matches)


def save_rules(repository: Repository, rules: str, *, apply: bool) -> int:
    """Returns how many stored jobs will be explained again. Raises RuleError."""
    load_rules(rules)
    repository.log_rules = rules
    repository.save(update_fields=["log_rules"])
    return reexplain_history(repository) if apply else 0
