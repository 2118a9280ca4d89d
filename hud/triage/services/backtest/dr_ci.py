"""Keeps what Dr. CI said of each failed job, for the backtest to score."""

from collections.abc import Iterable

from hud.core.models import Repository
from hud.triage.models import DrCiVerdict
from ingest.parsers.dr_ci_comments import parse_dr_ci_comment
from ingest.records.comments import CommentRecord


def store_dr_ci_verdicts(repository: Repository, comments: Iterable[CommentRecord]) -> None:
    """Store the verdicts in Dr. CI's comments. Of a comment's edits, in any order, the earliest on each job stays."""
    for comment in comments:
        verdicts = parse_dr_ci_comment(comment)
        if verdicts:
            shared = {"repository": repository, "pull": comment.number}
            DrCiVerdict.objects.filter(job_id__in=verdicts, said_at__gt=comment.updated_at, **shared).delete()
            DrCiVerdict.objects.bulk_create(
                (
                    DrCiVerdict(job_id=job_id, verdict=verdict, said_at=comment.updated_at, **shared)
                    for job_id, verdict in verdicts.items()
                ),
                ignore_conflicts=True,
            )
