"""Stores the Jenkins builds that comments report, as jobs."""

from collections.abc import Collection

from django.db import transaction

from hud.ci.models import PullRequest, Run
from hud.core import signals
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.core.services.conventions import conventions
from hud.releases.models import BotComment
from hud.sync.services.external_jobs import stable_id, store_commented_build
from hud.triage.services.changes import request_reanalysis
from ingest.parsers.bot_comments import parse_builds


def store_builds(repository: Repository, pull: PullRequest) -> None:
    """Store the builds that the pull request's bot comments report.

    All its comments are read in order, so that of two on one build the later one wins.
    """
    comments = BotComment.objects.filter(repository=repository, pull=pull.number)
    for comment in comments.order_by("updated_at", "comment_id"):
        with transaction.atomic():
            run_ids = set(comment.run_ids)
            for position, build in enumerate(parse_builds(comment.body, conventions().bots)):
                jobs = store_commented_build(
                    repository,
                    # A bot may keep one comment, and edit it for each push.
                    comment_id=stable_id(repository, comment.comment_id, build.sha, position),
                    sha=build.sha,
                    result=build.result,
                    pull=pull.number,
                    branch=pull.head_branch,
                    at=comment.updated_at,
                    links=build.links,
                )
                run_ids.update(job.run_id for job in jobs)
            if run_ids != set(comment.run_ids):
                comments.filter(pk=comment.pk).update(run_ids=sorted(run_ids))


def delete_builds(repository: Repository, run_ids: Collection[int]) -> None:
    """Delete these runs, unless Jenkins itself or a comment that is still trusted reports them too."""
    still_reported = BotComment.objects.filter(repository=repository).values_list("run_ids", flat=True)
    for batch in batches(set(run_ids).difference(*still_reported)):
        runs = Run.objects.filter(repository=repository, id__in=batch, source__secondhand=True)
        shas = set(runs.values_list("sha", flat=True))
        if shas:
            runs.delete()
            signals.runs_changed.send(repository=repository, shas=shas)
            request_reanalysis(repository)
