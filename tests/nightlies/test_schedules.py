from datetime import UTC, datetime, timedelta

import pytest

from hud.nightlies.analysis import infer_schedule

MONDAY = datetime(2026, 3, 2, tzinfo=UTC)
WEEKDAYS = [day + 0.25 for day in range(19) if day % 7 < 5]


def at(days):
    return MONDAY + timedelta(days=days)


@pytest.mark.parametrize(
    ("runs", "known_until", "missed"),
    [
        pytest.param([0.25, 1.26, 3.25], 3.9, [2], id="one night"),
        pytest.param([0.25, 1.25], 2.3, [], id="late, but not yet missed"),
        pytest.param([0.25, 1.25], 3.5, [2, 3], id="stopped"),
        pytest.param([0.99, 2.01, 2.99, 4.02, 4.99], 5.5, [], id="either side of midnight"),
        pytest.param([0.25, 7.25, 21.25], 27, [14], id="weekly"),
        pytest.param([day for day in WEEKDAYS if day != 16.25], 21, [16], id="weekdays"),
        pytest.param([0.25, 3.25, 7.25, 10.25, 14.25], 16, [], id="twice a week"),
        pytest.param([0.1, 0.6, 1.1, 1.6, 3.1, 3.6], 4.5, [2], id="twice a day"),
        pytest.param([0.25], 9, [], id="one run is no schedule"),
    ],
)
def test_a_night_is_missed_only_if_a_run_was_due(runs, known_until, missed):
    assert infer_schedule(list(map(at, runs))).missed(at(known_until)) == {at(day).date() for day in missed}
