import pytest

from hud.core.analysis.formatting import percent_text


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
