"""The search box: finds anything that has a page, by its name or its text."""

import re
from dataclasses import dataclass

from django.db.models import Q

from hud.ci.models import Commit, Failure, Job, Lane, PullRequest, Run, SkipReason, Test
from hud.ci.queries.distinct import distinct_values
from hud.core.models import Repository
from hud.triage.models import Incident
from hud.triage.queries.signatures import PRINTED_ERROR, contains_words
from ingest.records.results import join_test_id, split_test_id

MAX_HITS = 15
LANE_FIELDS = ("workflow", "prefix", "config", "mode")
NEWEST_FAILURES = 500
"""How many matching failures are read, since a common word is in thousands. The page of failures searches all."""
INCIDENT = re.compile(r"incident #?([0-9]{1,9})", re.IGNORECASE)
SHA = re.compile(r"[0-9a-f]{7,40}")
NUMBER = re.compile(r"#?(-?[0-9]{1,18})")
LABELLED = re.compile(r"(?:(?P<pull>pr-?|pull(?: request)?)|(?P<job>job)|(?P<run>run)|(?P<commit>commit))[ #/]*", re.I)
UNITTEST_NAME = re.compile(r"(?:[A-Z]+:? )?(?P<name>\w\S*) \((?P<path>[\w.]+)\)|(?P<dotted>(?:\w+\.)+test\w*)")
"""`test_x (__main__.Suite)`, also after a word like `DISABLED`, and `Suite.test_x`."""


@dataclass(frozen=True)
class SearchHit:
    """One thing that was found. `kind` and `key` identify its page."""

    kind: str
    key: str | int
    label: str


def search(repository: Repository, phrase: str) -> list[SearchHit]:
    """Find what the phrase identifies exactly, or else everything whose name or text contains it."""
    exact = _exact(repository, phrase) or _labelled(repository, phrase) or _by_unittest_name(repository, phrase)
    return exact or [*_by_name(repository, phrase), *_by_text(repository, phrase)]


def _labelled(repository: Repository, phrase: str) -> list[SearchHit]:
    """Find a number or a SHA that follows its kind, like `PR 8563` or `job #12`."""
    label = LABELLED.match(phrase)
    if not label:
        return []
    return [hit for hit in _exact(repository, phrase[label.end() :]) if hit.kind == label.lastgroup]


def _by_unittest_name(repository: Repository, phrase: str) -> list[SearchHit]:
    """Find the tests that unittest, or an issue that disables them, would call by this name."""
    match = UNITTEST_NAME.fullmatch(phrase)
    if not match:
        return []
    parts = (match["path"] or match["dotted"]).split(".")
    # Since Python 3.11 the path ends with the test's name.
    if match["name"] and parts[-1] != match["name"]:
        parts.append(match["name"])
    tests = Test.objects.filter(file__repository=repository, name="::".join(parts[-2:]))
    test_ids = sorted(join_test_id(*row) for row in tests.values_list("file__path", "name")[:MAX_HITS])
    return [SearchHit("test", test, test) for test in test_ids]


def _exact(repository: Repository, phrase: str) -> list[SearchHit]:
    """Find commits by SHA, an incident by "incident N", and pull requests, jobs and runs by number."""
    hits = []
    if SHA.fullmatch(phrase.lower()):
        commits = Commit.objects.filter(repository=repository, sha__startswith=phrase.lower())
        hits += [SearchHit("commit", commit.sha, commit.title) for commit in commits[:MAX_HITS]]
    match = INCIDENT.fullmatch(phrase)
    if match:
        incidents = Incident.objects.filter(repository=repository, pk=match[1])
        hits += [SearchHit("incident", incident.pk, incident.title) for incident in incidents]
    match = NUMBER.fullmatch(phrase)
    if match:
        number = int(match[1])
        hits += [_pull_hit(pull) for pull in PullRequest.objects.filter(repository=repository, number=number)]
        hits += [SearchHit("job", job.id, job.name) for job in Job.objects.filter(repository=repository, pk=number)]
        hits += [SearchHit("run", run.id, run.workflow) for run in Run.objects.filter(repository=repository, pk=number)]
    return hits


def _by_name(repository: Repository, phrase: str) -> list[SearchHit]:
    """Find hosts, pools, lanes and tests by a part of their name."""
    hits = []
    for kind in ("host", "pool"):
        names = distinct_values(repository, kind)
        hits += [SearchHit(kind, name, name) for name in names if phrase.lower() in name.lower()][:MAX_HITS]
    # A lane's name is put together from several fields.
    named = Q()
    for word in re.findall(r"[^\s/(),]+", phrase)[:MAX_HITS] or [phrase]:
        named &= Q(*((f"{field}__icontains", word) for field in LANE_FIELDS), _connector=Q.OR)
    hits += [
        SearchHit("lane", lane.pk, lane.name) for lane in Lane.objects.filter(named, repository=repository)[:MAX_HITS]
    ]
    return hits + [SearchHit("test", test, test) for test in _tests(repository, phrase)]


def _tests(repository: Repository, phrase: str) -> list[str]:
    """Return the ids of the tests whose name or file matches the phrase.

    It takes two queries, since no index serves a choice between the name and the file.
    """
    file, name = split_test_id(phrase.removeprefix("test/"))
    tests = Test.objects.filter(file__repository=repository).values_list("file__path", "name")
    # What stands before the first :: may be a file or a class.
    in_file = Q(file__path__iendswith=file, name__icontains=name) if file else Q(file__path__icontains=phrase)
    test_ids: set[str] = set()
    for condition in (Q(name__icontains=phrase), in_file):
        test_ids.update(join_test_id(path, test_name) for path, test_name in tests.filter(condition)[:MAX_HITS])
    return sorted(test_ids)[:MAX_HITS]


def _by_text(repository: Repository, phrase: str) -> list[SearchHit]:
    """Find failures and skip reasons by their text, pull requests by their title and commits by their message."""
    failures = Failure.objects.filter(contains_words(phrase), repository=repository).order_by("-happened_at")
    newest = dict(failures.values_list("digest", PRINTED_ERROR)[:NEWEST_FAILURES])
    reasons = SkipReason.objects.filter(repository=repository, text__icontains=phrase).order_by("-last_seen", "id")
    pulls = PullRequest.objects.filter(repository=repository, title__icontains=phrase).order_by("-number")
    commits = Commit.objects.filter(repository=repository, message__icontains=phrase).order_by("-committed_at")
    return [
        *(SearchHit("failure", digest, error) for digest, error in list(newest.items())[:MAX_HITS]),
        *(SearchHit("skip", reason.pk, reason.text) for reason in reasons[:MAX_HITS]),
        *map(_pull_hit, pulls[:MAX_HITS]),
        *(SearchHit("commit", commit.sha, commit.title) for commit in commits[:MAX_HITS]),
    ]


def _pull_hit(pull: PullRequest) -> SearchHit:
    return SearchHit("pull", pull.number, f"#{pull.number} {pull.title}")
