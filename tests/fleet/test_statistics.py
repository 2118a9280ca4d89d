"""The pure rules, against values from tables or computed by hand."""

from datetime import UTC, date, datetime, timedelta
from random import Random

import pytest

from hud.fleet.analysis.comparison import Measure, Outcome, RunSample, compute_differences, overall_outcome
from hud.fleet.analysis.comparison_text import comparison_sentence
from hud.fleet.analysis.confidence_intervals import (
    Estimate,
    mean_estimate,
    median_estimate,
    rate_estimate,
    weighted_sum,
)
from hud.fleet.analysis.host_timing import host_speed, jobs_missed
from hud.fleet.analysis.pool_days import hourly_peaks


def runs(minutes, workflow="rocm", gpu_hours=None, failed=0):
    at = datetime(2026, 1, 1, tzinfo=UTC)
    return [RunSample(0, workflow, at, each * 60, gpu_hours, None, None, None, 4, failed, 0) for each in minutes]


def ends(estimate):
    return pytest.approx((estimate.low, estimate.high), abs=0.002)


@pytest.mark.parametrize(
    ("count", "ranks"), [(6, (1, 6)), (9, (2, 8)), (20, (6, 15)), (100, (40, 61)), (400, (180, 221))]
)
def test_a_medians_interval_lies_at_the_ranks_of_the_sign_tests_table(count, ranks):
    assert ends(median_estimate(range(count, 0, -1))) == ranks


def test_the_intervals_of_a_mean_a_rate_and_a_difference():
    # t(5) = 2.571, and the standard error is 0.764.
    assert ends(mean_estimate([1, 2, 3, 4, 5, 6])) == (1.537, 5.463)
    assert ends(rate_estimate([(1, 10)] * 10)) == (0.055, 0.174)
    assert ends(rate_estimate([(0, 10)] * 10)) == (0, 0.278)
    assert weighted_sum([(-1, Estimate(10, 6, 7, 15)), (1, Estimate(30, 6, 18, 34))]) == Estimate(20, 12, 7, 25)
    assert median_estimate([1, 2, 3, 4, 5]) == Estimate(3, 5)


def test_one_run_whose_shards_all_fail_is_one_piece_of_evidence():
    assert rate_estimate([(10, 10), *[(0, 10)] * 9]).high > 0.4


def test_sides_that_are_alike_seldom_differ():
    random = Random(0)

    def side():
        return [runs([random.lognormvariate(4, 1)], failed=random.choice([0] * 6 + [1, 4]))[0] for _ in range(12)]

    outcomes = [
        item.outcome
        for _ in range(300)
        for item in compute_differences(side(), side())
        if item.measure != Measure.INFRA
    ]
    assert outcomes.count(Outcome.UNCLEAR) >= 0.95 * len(outcomes)


def test_another_mix_of_workflows_is_no_change():
    before = runs([200] * 30) + runs([20] * 6, "lint")
    after = runs([200] * 6) + runs([20] * 30, "lint")
    result = compute_differences(before, after)[0]
    assert (result.a.value, result.b.value, result.outcome) == (110 * 60, 110 * 60, Outcome.UNCLEAR)


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (runs([150] * 6, gpu_hours=4), "The change did not pay off: time to result up 50% (1 h 40 min to 2 h 30 min),"),
        (
            runs([50] * 6, gpu_hours=6),
            "The change is a trade-off: time to result down 50% (1 h 40 min to 50 min) and GPU-h",
        ),
        (runs([100] * 6, gpu_hours=4, failed=4), "The change did not pay off: failure rate up (0% to 100%),"),
        (
            runs([98] * 6, gpu_hours=4),
            "The change made no clear difference in time to result, GPU-hours per run or fai",
        ),
        (runs([10] * 2, gpu_hours=1), "Too few runs to say whether the change paid off: 6 finished before it and 2 af"),
        ([], "Too few runs to say whether the change paid off: 6 finished before it and 0 after"),
    ],
)
def test_the_sentence(after, expected):
    differences = compute_differences(runs([100] * 6, gpu_hours=4), after)
    assert comparison_sentence(differences, overall_outcome(differences), None, 0, 0).startswith(expected)


def test_jobs_at_once_are_counted_at_each_moment():
    spans = [(0, 1800), (1800, 3600), (3600, 4 * 3600), (3700, 3800), (3750, 7200), (9000, 8000)]
    assert hourly_peaks(spans, 5) == [1, 3, 1, 1, 0]


def test_a_host_is_slow_only_by_a_margin_and_consistently():
    assert host_speed([1.3] * 8).is_slow
    assert not any(host_speed(ratios).is_slow for ratios in ([1.3] * 6, [1.05] * 50, [3, 0.9, 3, 0.9, 3, 3, 0.9, 3]))
    assert host_speed([2] * 4) is None


def test_a_host_is_silent_only_if_its_pool_goes_on_without_it():
    monday = date(2026, 1, 5)
    friday = date(2026, 1, 9)
    days = timedelta(days=4)
    assert jobs_missed({monday: 10}, {monday: 19, friday: 10}, days) == 10  # One chance in 1,024.
    assert jobs_missed({monday: 10}, {monday: 19, friday: 9}, days) is None
    assert jobs_missed({monday: 10}, {monday: 19}, days) is None
    assert jobs_missed({monday: 10}, {monday: 19, friday: 99}, timedelta(hours=3)) is None
