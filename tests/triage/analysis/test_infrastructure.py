import pytest

from hud.triage.analysis.facts import MachineFault
from hud.triage.analysis.infrastructure import is_infra_step
from tests.triage.analysis.stories import Story

BAD_HOST = MachineFault("worker-21", False, "failed 14 of 60 jobs, against 4.1 expected")


@pytest.mark.parametrize(
    "step", ["Setup ROCm", "Checkout PyTorch", "Pull docker image", "Upload test artifacts", "Download build artifacts"]
)
def test_steps_that_run_none_of_the_changes_code(step):
    assert is_infra_step(step)


@pytest.mark.parametrize("step", ["Test", "Build", "Run tests", "Test download helpers", "Install and test", ""])
def test_steps_that_may_run_it(step):
    assert not is_infra_step(step)


def test_a_known_cause_in_set_up_is_infra_even_if_the_rerun_passed():
    story = Story(test=None, kind="registry")
    explained = story.judge(story.pull(1, "F.", head="same", failed_step="Pull docker image"))
    assert (explained.verdict, explained.reason) == ("infra", "The image registry failed in step 'Pull docker image'.")


def test_a_change_to_the_set_up_is_excused_only_if_others_were_hit_too():
    story = Story(test=None, kind="registry")
    failure = story.pull(1, failed_step="Pull docker image")
    assert story.verdict(failure, files=[".ci/docker/build.sh"]) == "unknown"
    story.pull(1, number=2, failed_step="Pull docker image")
    assert story.verdict(failure, files=[".ci/docker/build.sh"]) == "infra"


def test_a_change_that_loses_its_runner_every_time_is_not_excused():
    story = Story(test=None, kind="runner")
    failure = story.pull(1, head="same", host="a")
    assert story.verdict(failure) == "infra"
    story.pull(1, head="same", host="b")
    assert story.verdict(failure) == "unknown"


def test_a_network_error_inside_a_test_is_infra_only_in_an_outage():
    story = Story("....", kind="network")
    failure = story.pull(3)
    assert story.verdict(failure) == "unknown"
    story.pull(3, number=2)
    story.pull(2, number=3)
    assert story.verdict(failure) == "infra"


def test_a_hang_is_new_on_a_healthy_host_and_infra_on_one_that_is_known_for_it():
    story = Story("....", kind="gpu_fault")
    failure = story.pull(3, host="worker-21")
    assert story.verdict(failure) == "new"
    failure.fault = BAD_HOST
    assert story.judge(failure).reason == (
        "Known error of host worker-21, which failed 14 of 60 jobs, against 4.1 expected."
    )


def test_a_bad_host_does_not_excuse_what_the_change_also_does_on_a_good_one():
    story = Story("....", kind="gpu_fault")
    failure = story.pull(3, host="worker-21")
    failure.fault = BAD_HOST
    story.pull(3, host="worker-22")
    assert story.verdict(failure) == "new"
