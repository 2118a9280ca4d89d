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
from hud.releases.models import OWN_BOT, Backport, BotComment
from hud.releases.queries.branches import bot_accounts
from hud.releases.services.comments import mentioned_work
from hud.releases.services.mentions import already_requested
from hud.releases.services.originals import CherryPickResolver
from ingest.parsers.bot_comments import cherry_picked_shas, mentions_conflict, parse_cherry_picks, source_of_pull
from ingest.records.comments import BackportState, CherryPickSource

CONTENT_FIELDS = [
    "source",
    "source_repository",
    "source_pull",
    "source_sha",
    "title",
    "branch",
    "state",
    "pull",
    "sha",
    "reverted_by",
    "at",
]


def find_backports(work: Work) -> None:
    """Rebuild the repository's backports, and queue reading the pull requests and commits that are missing."""
    repository = work.repository
    originals = CherryPickResolver(repository)
    claims = [
        *_reported_by_bots(repository),
        *_from_pulls(repository, originals),
        *_from_commits(repository, originals),
    ]
    claims = _by_original_pull(claims)
    claimed_at = {number: claim.at for claim in claims for number in _pull_numbers(claim)}
    stored = PullRequest.objects.filter(repository=repository).defer("body")
    pulls = {pull.number: pull for batch in batches(claimed_at) for pull in stored.filter(number__in=batch)}
    attempts, unread_heads = _with_current_state(repository, claims, pulls)
    rows = [_new_backport(repository, attempt, pulls, originals) for attempt in pick_best_attempts(attempts)]
    reads = [mentioned_work(repository, "pull", number, at) for number, at in claimed_at.items() if number not in pulls]
    reads += [mentioned_work(repository, "commit", pull.head_sha, pull.updated_at) for pull in unread_heads]
    requested = already_requested(repository)
    with transaction.atomic():
        _replace(repository, rows)
        queue.enqueue(read for read in reads if read.key not in requested)


def _reported_by_bots(repository: Repository) -> Iterator[BackportAttempt]:
    """Yield the attempts that trusted bots report in comments."""
    comments = BotComment.objects.filter(repository=repository, tells_of_picks=True)
    for comment in comments.filter(author__in=[*bot_accounts(repository), OWN_BOT]):
        for pick in parse_cherry_picks(comment.body, conventions().bots):
            yield BackportAttempt(
                CherryPickSource(pull=comment.pull), pick.branch, pick.state, comment.created_at, pull=pick.pull
            )


def _from_pulls(repository: Repository, originals: CherryPickResolver) -> Iterator[BackportAttempt]:
    """Yield the attempts that pull requests make, known by their branch name or their description."""
    wording = conventions().bots
    fields = ("number", "title", "body", "head_branch", "base_branch", "created_at")
    for pull in PullRequest.objects.filter(repository=repository).values_list(*fields, named=True).iterator():
        named = source_of_pull(pull.head_branch, pull.body, wording)
        state = BackportState.CONFLICT if mentions_conflict(pull.body, wording) else BackportState.OPEN
        sources = (
            [originals.named(named)] if named else _picked_sources(repository, originals, pull.base_branch, pull.body)
        )
        for source in sources:
            if source.pull != pull.number or source.repository:
                yield BackportAttempt(source, pull.base_branch, state, pull.created_at, pull.title, pull.number)


def _picked_sources(
    repository: Repository, originals: CherryPickResolver, branch: str, text: str
) -> list[CherryPickSource]:
    """Return the originals that the text's `cherry picked from` trailers name.

    On the default branch only a pick from upstream is a backport. Others come from people's own branches.
    """
    return [source for source in originals.of(text) if source.repository or branch != repository.default_branch]


def _from_commits(repository: Repository, originals: CherryPickResolver) -> Iterator[BackportAttempt]:
    """Yield the attempts that are commits on trunk branches, known by their `cherry picked from` trailers."""
    picks = TrunkCommit.objects.filter(repository=repository, commit__message__icontains="picked from")
    rows = [
        row for row in picks.select_related("commit").defer("commit__files") if cherry_picked_shas(row.commit.message)
    ]
    on_default = {row.commit_id for row in rows if row.branch == repository.default_branch}
    reverts = RevertIndex(repository)
    for row in rows:
        # A branch's history goes on below the point where it was cut, and those commits are the default branch's.
        if row.branch != repository.default_branch and row.commit_id in on_default:
            continue
        commit = row.commit
        revert = reverts.of(PositionedCommit(commit.sha, commit.pull, row.branch, row.position))
        state = BackportState.CLOSED if revert else BackportState.MERGED
        sources = _picked_sources(repository, originals, row.branch, commit.message)
        # A commit that was pushed straight to the branch still names its original's pull request.
        names_original = any(source.pull == commit.pull and not source.repository for source in sources)
        pull = None if names_original else commit.pull
        for source in sources:
            yield BackportAttempt(
                source, row.branch, state, commit.committed_at, commit.title, pull, commit.sha, revert
            )


def _by_original_pull(claims: list[BackportAttempt]) -> list[BackportAttempt]:
    """Return the claims, each with the number of its original pull request where another claim has it.

    A backport's commit may name only a SHA, where its pull request names the original's number.
    """
    sources = {claim.pull: claim.source for claim in claims if claim.pull and claim.source.pull and not claim.sha}
    return [
        claim if claim.source.pull or claim.pull not in sources else replace(claim, source=sources[claim.pull])
        for claim in claims
    ]


def _pull_numbers(claim: BackportAttempt) -> list[int]:
    """Return the numbers of this repository's pull requests that the claim names: the backport and the original."""
    original = None if claim.source.repository else claim.source.pull
    return [number for number in (claim.pull, original) if number]


def _with_current_state(
    repository: Repository, claims: list[BackportAttempt], pulls: dict[int, PullRequest]
) -> tuple[list[BackportAttempt], list[PullRequest]]:
    """Return the claims with their pull requests' current state, and the conflicted pulls with an unread head."""
    outcomes = pull_outcomes(repository, pulls.values())
    conflicted = [
        pulls[claim.pull] for claim in claims if claim.state == BackportState.CONFLICT and claim.pull in pulls
    ]
    conflicted = [pull for pull in conflicted if pull.state == "open"]
    head_times: dict[str, datetime] = {}
    for batch in batches(pull.head_sha for pull in conflicted):
        described = Commit.objects.filter(repository=repository, sha__in=batch).exclude(message="")
        head_times.update(described.values_list("sha", "committed_at"))
    attempts = []
    for claim in claims:
        pull = pulls.get(claim.pull or 0)
        if pull and not claim.sha:
            outcome = outcomes[pull.number]
            conflicted_at = pull.created_at if pull in conflicted else None
            sha, revert = outcome.arrivals[-1] if outcome.arrivals else ("", "")
            state = backport_state_of_pull(outcome.state, conflicted_at, head_times.get(pull.head_sha))
            claim = replace(claim, state=state, at=pull.closed_at or pull.created_at, sha=sha, reverted_by=revert)
        attempts.append(claim)
    return attempts, [pull for pull in conflicted if pull.head_sha not in head_times]


def _new_backport(
    repository: Repository, attempt: BackportAttempt, pulls: dict[int, PullRequest], originals: CherryPickResolver
) -> Backport:
    """Build the unsaved `Backport` for an attempt, titled after its original where that is known."""
    original = None if attempt.source.repository else pulls.get(attempt.source.pull or 0)
    return Backport(
        repository=repository,
        source=attempt.key,
        source_repository=attempt.source.repository,
        source_pull=attempt.source.pull,
        source_sha=attempt.source.sha,
        title=original.title if original else originals.titles.get(attempt.source.sha, attempt.title),
        branch=attempt.branch,
        state=attempt.state,
        pull=attempt.pull,
        sha=attempt.sha,
        reverted_by=attempt.reverted_by,
        at=attempt.at,
    )


def _replace(repository: Repository, rows: Iterable[Backport]) -> None:
    """Replace the repository's backports with these, writing only what differs."""
    wanted = {tuple(getattr(row, name) for name in CONTENT_FIELDS): row for row in rows}
    stored_rows = Backport.objects.filter(repository=repository).values_list("id", *CONTENT_FIELDS)
    stored = {tuple(content): backport_id for backport_id, *content in stored_rows}
    for batch in batches(backport_id for content, backport_id in stored.items() if content not in wanted):
        Backport.objects.filter(id__in=batch).delete()
    Backport.objects.bulk_create([row for content, row in wanted.items() if content not in stored], batch_size=500)
