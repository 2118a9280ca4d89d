"""Rebuilds a repository's backports from bots' comments, pull requests and the commits of its branches."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from django.db import transaction

from hud.ci.models import Commit, PullRequest, TrunkCommit
from hud.ci.queries.merge_status import PositionedCommit, RevertIndex, pull_outcomes
from hud.core.models import Repository, Work
from hud.core.queries.batching import batches
from hud.core.services import queue
from hud.core.services.conventions import conventions
from hud.releases.analysis.backports import BackportAttempt, backport_state_of_pull, pick_best_attempts
from hud.releases.models import Backport, BotComment
from hud.releases.queries.branches import bot_accounts
from hud.releases.services.comments import mentioned_work
from hud.releases.services.mentions import already_requested
from hud.releases.services.originals import CherryPickResolver
from ingest.parsers.bot_comments import cherry_picked_shas, mentions_conflict, parse_cherry_picks, source_of_pull
from ingest.records.comments import BackportState, CherryPickSource

CONTENT_FIELDS = ["source", "source_repository", "source_pull", "source_sha", "title", "branch", "state", "pull", "sha"]
CONTENT_FIELDS += ["reverted_by", "at"]


def find_backports(work: Work) -> None:
    repository = work.repository
    originals = CherryPickResolver(work.repository)
    claims = [*_reported_by_bots(repository), *_proposed(repository, originals), *_committed(repository, originals)]
    claims = _by_original_pull(claims)
    numbers = {number for item in claims for number in _own_pulls(item)}
    stored = PullRequest.objects.filter(repository=repository).defer("body")
    pulls = {pull.number: pull for batch in batches(numbers) for pull in stored.filter(number__in=batch)}
    attempts, unread_heads = _with_current_state(repository, claims, pulls)
    rows = [_row(repository, item, pulls, originals) for item in pick_best_attempts(attempts)]
    unread = {("pull", number): item.at for item in claims for number in _own_pulls(item) if number not in pulls}
    wanted = [mentioned_work(repository, *name, at) for name, at in unread.items()]
    wanted += [mentioned_work(repository, "commit", pull.head_sha, pull.updated_at) for pull in unread_heads]
    asked = already_requested(repository)
    with transaction.atomic():
        _replace(repository, rows)
        queue.enqueue(item for item in wanted if item.key not in asked)


def _reported_by_bots(repository: Repository) -> Iterator[BackportAttempt]:
    comments = BotComment.objects.filter(repository=repository, tells_of_picks=True)
    for comment in comments.filter(author__in=bot_accounts(repository)):
        for pick in parse_cherry_picks(comment.body, conventions().bots):
            yield BackportAttempt(
                CherryPickSource(pull=comment.pull), pick.branch, pick.state, comment.created_at, pull=pick.pull
            )


def _proposed(repository: Repository, originals: CherryPickResolver) -> Iterator[BackportAttempt]:
    wording = conventions().bots
    fields = ("number", "title", "body", "head_branch", "base_branch", "created_at")
    for pull in PullRequest.objects.filter(repository=repository).values_list(*fields, named=True).iterator():
        named = source_of_pull(pull.head_branch, pull.body, wording)
        state = BackportState.CONFLICT if named and mentions_conflict(pull.body, wording) else BackportState.OPEN
        for source in (
            [originals.named(named)] if named else _picked(repository, originals, pull.base_branch, pull.body)
        ):
            if source.pull != pull.number or source.repository:
                yield BackportAttempt(source, pull.base_branch, state, pull.created_at, pull.title, pull.number)


def _picked(repository: Repository, originals: CherryPickResolver, branch: str, text: str) -> list[CherryPickSource]:
    """On the default branch only a pick from upstream is a backport. Others come from people's own branches."""
    return [source for source in originals.of(text) if source.repository or branch != repository.default_branch]


def _committed(repository: Repository, originals: CherryPickResolver) -> Iterator[BackportAttempt]:
    """A branch's line goes on below the point where it was cut, and those commits are the default branch's."""
    picks = TrunkCommit.objects.filter(repository=repository, commit__message__icontains="picked from")
    rows = [
        row for row in picks.select_related("commit").defer("commit__files") if cherry_picked_shas(row.commit.message)
    ]
    on_default = {row.commit_id for row in rows if row.branch == repository.default_branch}
    reverts = RevertIndex(repository)
    for row in rows:
        if row.branch == repository.default_branch or row.commit_id not in on_default:
            commit = row.commit
            revert = reverts.of(PositionedCommit(commit.sha, commit.pull, row.branch, row.position))
            state = BackportState.CLOSED if revert else BackportState.MERGED
            sources = _picked(repository, originals, row.branch, commit.message)
            # A commit that was pushed straight to the branch still names its original's pull request.
            pull = None if any(s.pull == commit.pull and not s.repository for s in sources) else commit.pull
            for source in sources:
                yield BackportAttempt(
                    source, row.branch, state, commit.committed_at, commit.title, pull, commit.sha, revert
                )


def _by_original_pull(claims: list[BackportAttempt]) -> list[BackportAttempt]:
    """A backport's commit may name only a SHA, where its pull request names the original's number."""
    named = {item.pull: item.source for item in claims if item.pull and item.source.pull and not item.sha}
    return [
        item if item.source.pull or item.pull not in named else replace(item, source=named[item.pull])
        for item in claims
    ]


def _own_pulls(item: BackportAttempt) -> list[int]:
    return [number for number in (item.pull, None if item.source.repository else item.source.pull) if number]


def _with_current_state(
    repository: Repository, claims: list[BackportAttempt], pulls: dict[int, PullRequest]
) -> tuple[list[BackportAttempt], list[PullRequest]]:
    """Also gives the pull requests in conflict whose head has not been read."""
    fates = pull_outcomes(repository, pulls.values())
    conflicted = [pulls[item.pull] for item in claims if item.state == BackportState.CONFLICT and item.pull in pulls]
    conflicted = [pull for pull in conflicted if pull.state == "open"]
    heads: dict[str, datetime] = {}
    for batch in batches(pull.head_sha for pull in conflicted):
        described = Commit.objects.filter(repository=repository, sha__in=batch).exclude(message="")
        heads.update(described.values_list("sha", "committed_at"))
    attempts = []
    for item in claims:
        pull = pulls.get(item.pull or 0)
        if pull and not item.sha:
            fate = fates[pull.number]
            since = pull.created_at if pull in conflicted else None
            sha, revert = fate.arrivals[-1] if fate.arrivals else ("", "")
            state = backport_state_of_pull(fate.state, since, heads.get(pull.head_sha))
            item = replace(item, state=state, at=pull.closed_at or pull.created_at, sha=sha, reverted_by=revert)
        attempts.append(item)
    return attempts, [pull for pull in conflicted if pull.head_sha not in heads]


def _row(
    repository: Repository, item: BackportAttempt, pulls: dict[int, PullRequest], originals: CherryPickResolver
) -> Backport:
    original = None if item.source.repository else pulls.get(item.source.pull or 0)
    return Backport(
        repository=repository,
        source=item.key,
        source_repository=item.source.repository,
        source_pull=item.source.pull,
        source_sha=item.source.sha,
        title=original.title if original else originals.titles.get(item.source.sha, item.title),
        **{name: getattr(item, name) for name in ("branch", "state", "pull", "sha", "reverted_by", "at")},
    )


def _replace(repository: Repository, rows: Iterable[Backport]) -> None:
    """Writes only what differs."""
    wanted = {tuple(getattr(row, name) for name in CONTENT_FIELDS): row for row in rows}
    stored = {
        row[1:]: row[0] for row in Backport.objects.filter(repository=repository).values_list("id", *CONTENT_FIELDS)
    }
    for batch in batches(key for content, key in stored.items() if content not in wanted):
        Backport.objects.filter(id__in=batch).delete()
    Backport.objects.bulk_create([row for content, row in wanted.items() if content not in stored], batch_size=500)
