from datetime import UTC, datetime

import pytest

from hud.core.analysis.formatting import dates_text, duration_text, percent_text


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (0, "0%"),
        (0.0002, "under 0.1%"),
        (0.042, "4.2%"),
        (0.5, "50%"),
        (0.996, "99.6%"),
        (0.9999, "99.9%"),
        (1, "100%"),
    ],
)
def test_a_share_is_never_rounded_to_nothing_or_to_a_whole(share, text):
    assert percent_text(share) == text


@pytest.mark.parametrize(
    ("hours", "text"),
    [
        (0.01, "36 s"),
        (0.5, "30 min"),
        (47.5, "47 h 30 min"),
        (47.999, "2 d 00 h"),
        (76.2, "3 d 04 h"),
        (95.9, "4 d 00 h"),
    ],
)
def test_a_duration_is_given_in_its_two_largest_units(hours, text):
    assert duration_text(hours * 3600) == text


def test_a_range_of_days_names_a_shared_month_once():
    def days(*dates):
        return dates_text([datetime(2026, month, day, tzinfo=UTC) for month, day in dates])

    assert days((12, 11), (12, 11)) == "11 Dec"
    assert days((12, 24), (12, 11)) == "11\N{EN DASH}24 Dec"
    assert days((11, 28), (12, 4)) == "28 Nov \N{EN DASH} 4 Dec"
