from datetime import UTC, datetime, timedelta

import pytest

from hud.lanes.analysis.changes import LaneSetup, find_setup_changes

START = datetime(2026, 1, 5, tzinfo=UTC)


def changes(aspect, values, pulls=None):
    """One letter a run; a dash is unknown."""
    blank = {"shards": None, "pool": None, "image": None}
    runs = [
        LaneSetup(n, START + timedelta(hours=n), "", pulls and pulls[n], **blank | {aspect: value.strip("-") or None})
        for n, value in enumerate(values)
    ]
    return [(change.old, change.new, change.first.run_id) for change in find_setup_changes(runs)]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("aaabbb", [("a", "b", 3)]),
        ("aaab", [("a", "b", 3)]),
        ("ab", [("a", "b", 1)]),
        ("aa-b-b", [("a", "b", 3)]),
        ("aabaa", []),
        ("aabbaa", [("a", "b", 2), ("b", "a", 4)]),
        ("aabbaabbaabb", []),
        ("", []),
    ],
)
def test_a_change_must_last(values, expected):
    assert changes("pool", values) == expected


def test_an_image_for_each_commit_is_no_change():
    assert changes("image", "abcde") == []
    assert changes("image", "aaab") == [("a", "b", 3)]


def test_one_pull_request_changes_nothing_however_often_it_runs():
    assert changes("pool", "aabbb", pulls=[1, 2, 3, 3, 3]) == []
    assert changes("pool", "aabbb", pulls=[1, 2, 3, 3, 4]) == [("a", "b", 2)]
