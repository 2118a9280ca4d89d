from datetime import date, timedelta

from hud.triage.analysis.coverage import assess_recovery, find_stopped_tests

DAYS = [date(2026, 1, 1) + timedelta(days=number) for number in range(14)]


def test_a_disabled_test_has_recovered_after_three_clean_verifications():
    assert not assess_recovery([("mi200", False), *[("mi200", True)] * 2], {"mi200"}, []).passes
    recovery = assess_recovery([("mi200", False), *[("mi200", True)] * 3], {"mi200"}, ["mi200", "mi300"])
    assert (recovery.passes, recovery.reason) == (True, "MI200: passed the last 3 verifications.")


def test_passes_on_mi200_do_not_re_enable_a_test_that_failed_on_mi300():
    recovery = assess_recovery([("mi200", True)] * 20, {"mi300"}, ["mi200", "mi300"])
    assert (recovery.passes, recovery.reason) == (False, "MI300: not verified.")


def test_where_it_failed_being_unknown_it_must_pass_everywhere_that_it_is_disabled():
    assert not assess_recovery([("mi200", True)] * 3, set(), ["mi200", "mi300"]).passes
    assert not assess_recovery([], set(), []).passes


def test_only_a_regular_test_that_went_silent_has_stopped():
    runs_on = {1: DAYS, 2: DAYS[:9], 3: DAYS[:12], 4: DAYS[0:9:4], 5: DAYS[4:6]}
    ran = {day: {test for test, days in runs_on.items() if day in days} for day in DAYS}
    assert find_stopped_tests(ran, DAYS) == {2: DAYS[8]}


def test_days_on_which_nothing_ran_are_not_silence():
    assert find_stopped_tests(dict.fromkeys(DAYS[:5], frozenset({1})), DAYS[:5]) == {}
