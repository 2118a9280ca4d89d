from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from hud.ui.charts import make_figure
from hud.ui.tags.formats import when, wrap_long_names


def test_a_recent_time_is_relative_and_an_old_one_is_a_date():
    assert strip_tags(when(timezone.now() - timedelta(days=99))) == "99 d ago"
    assert strip_tags(when(datetime(2021, 6, 9, tzinfo=UTC))) == "9 Jun 2021"


@pytest.mark.parametrize(
    ("times", "span"),
    [
        (["2021-06-09 18:00"], ["2021-06-09 06:00", "2021-06-10 06:00"]),
        (["2021-06-09", "2021-06-09"], ["2021-06-08 12:00", "2021-06-09 12:00"]),
        (["2021-06-09", "2021-06-10"], None),
        ([1.5], None),
        ([], None),
    ],
)
def test_a_chart_of_one_moment_spans_a_day(times, span):
    figure = make_figure([{"x": [time], "y": [1]} for time in times], "Jobs")
    assert figure["layout"]["xaxis"].get("range") == span


@pytest.mark.parametrize(
    ("text", "wrapped"),
    [
        ("a/b.py::test_<c> broke", "a/b.py::test_&lt;c&gt; broke"),
        ("nn/test_pooling.py::TestPooling::test_max is flaky", "nn/|test_pooling.py::|TestPooling::|test_max is flaky"),
        ("a.py::test_instance_norm_backward_cuda_float64", "a.py::|test_|instance_|norm_|backward_|cuda_|float64"),
        ("x" * 40, f"{'x' * 24}|{'x' * 16}"),
    ],
)
def test_only_a_long_name_wraps_and_first_between_its_parts(text, wrapped):
    assert wrap_long_names(text).replace("<wbr>", "|") == wrapped
