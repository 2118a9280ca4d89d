from itertools import cycle

import pytest

from hud.bisection.analysis.commands import by_hand_commands
from hud.bisection.analysis.inputs import DEFAULT_INPUTS, fill_inputs, selects_files
from hud.bisection.analysis.probabilities import Priors, Result, suspect_weights
from hud.bisection.analysis.results import Error, JobResult, read_run
from hud.bisection.analysis.search import Cause, Discounted, decide, remaining

STEADY = {"past_failures": 0, "past_runs": 100}
FLAKY = {"past_failures": 20, "past_runs": 100}


def search(priors, fails, hosts="abcd", unbuildable=()):
    """Return the last decision and the positions that were run. `fails` takes a position and a host."""
    results = [Result(len(priors.weights), True, "a", on_trunk=True)]
    discounted, tested, next_host = [], [], cycle(hosts)
    while not (decision := decide(priors, results, discounted)).cause:
        position, host = decision.position, next(next_host)
        tested.append(position)
        if position in unbuildable:
            discounted.append(Discounted(position, may_be_commit=True))
        else:
            results.append(Result(position, fails(position, host), host))
    return decision, tested


@pytest.mark.parametrize("suspects", [1, 2, 5, 32])
def test_every_culprit_is_found_and_has_been_run_with_its_parent(suspects):
    for culprit in range(1, suspects + 1):
        decision, tested = search(Priors([1] * suspects, **STEADY), lambda position, _, at=culprit: position >= at)
        assert (decision.cause, decision.position) == (Cause.CODE, culprit)
        assert {culprit - 1, culprit} <= set(tested)
        assert len(tested) <= suspects.bit_length() + 3


def test_the_likeliest_suspect_is_found_sooner():
    ranks = [1 if position == 27 else None for position in range(1, 33)]
    _, even = search(Priors([1] * 32, **STEADY), lambda position, _: position >= 27)
    _, weighted = search(Priors(suspect_weights(ranks, [False] * 32), **STEADY), lambda position, _: position >= 27)
    assert sorted(weighted[:2]) == [26, 27]
    assert len(weighted) < len(even)


def test_a_failure_is_repeated_more_often_when_the_test_flakes():
    _, steady = search(Priors([1] * 8, **STEADY), lambda position, _: position >= 5)
    _, flaky = search(Priors([1] * 8, **FLAKY), lambda position, _: position >= 5)
    assert flaky.count(5) >= 4 > steady.count(5)


def test_a_bad_host_that_nobody_suspects_frames_no_commit():
    decision, _ = search(Priors([1] * 16, **STEADY), lambda position, host: position >= 14 or host == "x", "xxxxxab")
    assert (decision.cause, decision.position) == (Cause.CODE, 14)


def test_failures_of_one_host_alone_are_not_called_the_environment():
    decision, _ = search(Priors([1] * 4, environment_changed=True, **STEADY), lambda *_: True, "a")
    assert decision.cause == Cause.UNKNOWN


@pytest.mark.parametrize("logged", [True, False])
def test_the_environment_is_found_whether_or_not_the_logs_show_a_change(logged):
    decision, tested = search(Priors([1] * 8, environment_changed=logged, **STEADY), lambda *_: True)
    assert (decision.cause, tested[0] == 0) == (Cause.ENVIRONMENT, logged)


def test_a_failure_that_does_not_come_again_blames_nobody():
    decision, _ = search(Priors([1] * 8, **STEADY), lambda *_: False)
    assert decision.cause == Cause.NOT_REPRODUCED


def test_a_commit_that_does_not_build_is_skipped_unless_it_hides_the_culprit():
    priors = Priors([1] * 8, **STEADY)
    around, _ = search(priors, lambda position, _: position >= 7, unbuildable=[4])
    hidden, _ = search(priors, lambda position, _: position >= 5, unbuildable=[4])
    assert (around.position, hidden.cause) == (7, Cause.UNKNOWN)
    assert sorted(remaining(hidden.probabilities)[:2]) == [4, 5]


def test_a_workflow_that_never_gives_a_result_is_given_up():
    decision, tested = search(Priors([1] * 32, **STEADY), None, unbuildable=range(33))
    assert (decision.cause, len(tested)) == (Cause.UNKNOWN, 9)


BROKEN = Error("t.py::x", "aa")


@pytest.mark.parametrize(
    ("jobs", "outcome", "note"),
    [
        ([{"failed": True, "errors": [BROKEN]}], "failed", ""),
        ([{"failed": True, "errors": [Error("t.py::x", "bb", generic=True)]}], "failed", ""),
        ([{"failed": True, "errors": [Error("t.py::y", "aa")], "passed_test": True}], "passed", ""),
        ([{"passed": True, "is_pass_enough": True}], "passed", ""),
        ([{"passed": True}], "discounted", "did not run"),
        ([{"failed": True, "errors": [Error("t.py::x", "bb")]}], "discounted", "another error"),
        ([{"failed": True, "errors": [BROKEN], "host_is_suspect": True}], "discounted", "suspect host"),
        ([{"passed": True, "passed_test": True, "host_is_suspect": True}], "discounted", "suspect host"),
        ([{"passed": True}, {"failed": True, "errors": [Error(None, "c", kind="runner")]}], "discounted", "lost"),
        ([{"failed": True, "errors": [BROKEN], "in_lane": False}], "discounted", "build failed"),
        ([{}], "discounted", "cancelled"),
    ],
)
def test_only_the_same_error_is_a_failure_and_only_a_run_of_the_test_a_pass(jobs, outcome, note):
    reading = read_run([JobResult(id=1, **{"in_lane": True} | job) for job in jobs], [BROKEN])
    assert reading.outcome == outcome
    assert note in reading.note


def test_only_declared_inputs_with_safe_values_are_sent():
    tests = ["distributed/test_c10d.py::T::a", "distributed/test_c10d.py::T::b", "test_nn.py::T::c"]
    job = "linux-rocm-py3.10 / test (default, 1, 6)"
    both = ["tests-to-include", "jobs-to-include"]
    assert fill_inputs(DEFAULT_INPUTS, both, tests, job) == {
        "tests-to-include": "distributed/test_c10d test_nn",
        "jobs-to-include": "linux-rocm-py3.10",
    }
    assert fill_inputs(DEFAULT_INPUTS, [], tests, job) == {}
    assert fill_inputs(["a=-k {files}", "b=7.1"], "ab", tests[2:], job) == {"a": "-k test_nn.py", "b": "7.1"}
    for unusable in ([], ["$(id).py::x"], ["--help.py::x"], ["Suite::Case", *tests]):
        assert not selects_files(DEFAULT_INPUTS, fill_inputs(DEFAULT_INPUTS, both, unusable, job))


def test_the_commands_keep_the_lanes_variables_and_quote_test_names():
    reproduce = "PYTORCH_TEST_WITH_ROCM=1 python test/test_nn.py TestNN.test_x"
    *_, run, upload = by_hand_commands("a/b", "branch", "f" * 40, ["test_nn.py::TestNN::test_x[$(id)]"], reproduce)
    assert run == (
        "PYTORCH_TEST_WITH_ROCM=1 python -m pytest --junitxml=bisect.xml 'test/test_nn.py::TestNN::test_x[$(id)]'"
    )
    assert upload == f"hud upload bisect.xml --repo a/b --sha {'f' * 40} --branch branch --lane bisection"
