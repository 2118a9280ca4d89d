"""A fork's pull request is evidence like any other, unless it edits the test or the CI's set-up."""

import pytest

from hud.ci.models import PullRequest
from hud.triage.queries.rollups import daily_counts
from tests.support.scenes import FULL_DISK, RETRIED, START, A


@pytest.mark.parametrize(
    ("path", "is_flaky"), [("src/a.py", True), ("test/test_nn.py", False), (".github/workflows/ci.yml", False)]
)
def test_two_forks_make_a_test_flaky_unless_one_edits_it_or_the_set_up(scene, path, is_flaky):
    scene.trunk("....")
    scene.pull(1, 3, RETRIED, fork=True, files=["src/b.py"])
    scene.pull(2, 3, RETRIED, fork=True, files=[path])
    assert scene.states() == {(A, "mi200"): "flaky" if is_flaky else "healthy"}
    assert [incident.kind for incident in scene.incidents()] == ["flaky"] * is_flaky


@pytest.mark.parametrize("fork", [True, False])
def test_one_author_alone_makes_no_test_flaky(scene, fork):
    scene.trunk("....")
    for number in (1, 2, 3):
        scene.pull(number, 3, RETRIED, fork=fork)
    PullRequest.objects.update(author="kim")
    assert (scene.states(), scene.incidents()) == ({(A, "mi200"): "healthy"}, [])


def test_a_forks_passes_count_unless_it_edits_the_set_up(scene):
    scene.pull(1, 0, fork=True, files=["src/a.py"])
    scene.pull(2, 0, fork=True, files=["Dockerfile"])
    day = START.date()
    assert daily_counts(scene.triage().repository, [A], day, day)[A] == {"mi200": {day: (1, 0)}}


@pytest.mark.parametrize(
    ("author", "path", "is_suspect"),
    [(None, "src/a.py", True), ("kim", "src/a.py", False), (None, "Dockerfile", False)],
)
def test_forks_make_a_host_suspect_unless_they_have_one_author_or_edit_the_set_up(scene, author, path, is_suspect):
    scene.trunk("....", host="good")
    for number in (1, 2, 3):
        scene.pull(number, number, FULL_DISK, fork=True, host="bad", files=[path])
    if author:
        PullRequest.objects.update(author=author)
    assert (scene.hosts()["bad"].state == "suspect") == is_suspect
