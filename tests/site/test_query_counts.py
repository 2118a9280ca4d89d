"""Every page and API route, on two sizes of a simulated history."""

import re
from collections import Counter
from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.scale import fill, urls

VALUES = re.compile(r"'(?:[^']|'')*'|\b\d+(?:\.\d+)?\b")
OPTIONAL_SECTIONS = 6
"""A part of a page that has nothing to show in the small history asks for less."""
MAX_REPEATS = 6
SEED = 1
"""With it, even the small history has an incident and a failed job on a named host."""


@pytest.fixture
def history(db, settings, tmp_path, time_machine):
    time_machine.move_to(datetime(2026, 3, 4, 12, tzinfo=UTC))
    settings.MEDIA_ROOT = tmp_path

    def history(name, share, days):
        repository = fill.write_facts(share, days, seed=SEED, name=name)
        fill.write_extras(repository, tmp_path, log_bytes=10_000, samples=20)
        fill.conclude(repository)
        return {target.label: target.urls[0] for target in urls.targets(repository)}

    return history


def queries_of(client, url):
    with CaptureQueriesContext(connection) as captured:
        assert client.get(url).status_code in (200, 302, 405), url
    return Counter(VALUES.sub("?", query["sql"]) for query in captured)


@pytest.mark.slow
def test_query_counts_do_not_grow_with_the_rows_shown(history, admin_client):
    few = {label: queries_of(admin_client, url) for label, url in history("a/small", 0.02, 3).items()}
    many = {label: queries_of(admin_client, url) for label, url in history("a/large", 0.08, 4).items()}
    # The list of repositories and the search in all of them have gained a repository.
    repository_labels = [label for label in few if "…" in label]
    totals = {label: (few[label].total(), many[label].total()) for label in repository_labels}
    assert {label: (low, high) for label, (low, high) in totals.items() if high > low + OPTIONAL_SECTIONS} == {}
    assert {
        label: sql for label in repository_labels for sql, times in many[label].items() if times > MAX_REPEATS
    } == {}
