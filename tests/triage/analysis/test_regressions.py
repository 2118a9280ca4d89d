"""`stories` explains the marks."""

from hud.triage.analysis.incidents import IncidentMember
from hud.triage.analysis.regressions import find_regressions, regression_incident
from hud.triage.analysis.streaks import Breakage
from hud.triage.analysis.suspects import JobEnvironment
from tests.triage.analysis.stories import ERROR, MI300, Story, hour, sha


def regressions(*stories, files=None, environment=lambda job: JobEnvironment(), newest=50):
    """Each story is one test's; all share a signature."""
    mentions = []
    line = stories[0].line
    for story in stories:
        for failure in (item for item in story.failures if item.digest == ERROR):
            explained = story.judge(failure)
            job = failure.job
            if explained.cause in ("regression", "lone") or explained.like_job:
                bounds = explained.good_job, explained.fixed_job, explained.like_job and explained.like_job.id
                mentions.append(
                    IncidentMember(job, job.at, failure.id, failure.test, "boom", explained.cause, True, *bounds)
                )
    jobs = [job for item in mentions for job in (item.job, item.good_job) if job]
    environments = {job.id: environment(job) for job in jobs}
    return [
        regression_incident(breakage, members, line, files or {}, environments, hour(newest))
        for breakage, members in find_regressions(mentions, line)
    ]


def suspects(draft):
    return [int(item["sha"][:7]) for item in draft.details["suspects"]]


def test_lanes_narrow_the_suspects_and_the_midpoint_halves_them():
    story = Story(".-------F-F")
    story.trunk("----.-----F", **MI300)
    [draft] = regressions(story)
    assert (suspects(draft), draft.details["midpoint_sha"], draft.details["confirmed"]) == ([5, 6, 7, 8], sha(6), False)
    assert draft.reason == "Last good 0000004, first bad 0000008: 4 suspects. Hit 3 jobs."
    assert draft.ending.at is None


def test_it_is_confirmed_only_when_a_commit_fails_and_its_parent_passes():
    [draft] = regressions(Story("..FF"))
    assert (suspects(draft), draft.details["confirmed"]) == ([2], True)


def test_a_run_that_failed_otherwise_does_not_clear_its_commits():
    story = Story(".-X-FF")
    assert suspects(regressions(story)[0]) == [1, 2, 3, 4]


def test_two_overlapping_regressions_with_one_signature_stay_apart():
    first = Story(".FFFFFF..", test="a.py::test_a")
    second = Story("....FFFFF", test="b.py::test_b")
    assert [(draft.title, suspects(draft)) for draft in regressions(first, second)] == [
        ("test_a broke on main: boom", [1]),
        ("test_b broke on main: boom", [4]),
    ]


def test_a_reland_is_a_second_regression():
    assert [suspects(draft) for draft in regressions(Story(".FFF...FFF"))] == [[1], [7]]


def test_one_failure_between_passes_is_a_regression_only_if_another_test_failed_with_it():
    assert regressions(Story(".-F.")) == []
    [draft] = regressions(Story(".-F.", test="a.py::test_a"), Story("..F.", test="b.py::test_b"))
    assert (draft.title, suspects(draft)) == ("2 tests broke on main: boom", [2])


def test_so_it_is_if_a_pull_request_inherited_it():
    story = Story(".-F.")
    story.pull(2)
    assert suspects(regressions(story)[0]) == [1, 2]


def test_suspects_are_ordered_by_the_files_that_they_touch():
    paths = ["docs/conv.md", "torch/optim.py", "aten/Conv.cu", "test/test_conv.py"]
    files = {sha(position): [path] for position, path in enumerate(paths, 1)}
    [draft] = regressions(Story(".---FF", test="test_conv.py::test_conv_backward"), files=files)
    assert suspects(draft) == [4, 3, 2, 1]
    assert draft.details["suspects"][0]["why"] == "Edits the test's file, test/test_conv.py."


def test_an_environment_change_is_listed_and_points_to_the_commit_that_made_it():
    def environment(job):
        return JobEnvironment(
            f"mirror{job.id}/ci:{'new' if job.failed else 'old'}", "7.1" if job.failed else "7.0", "6.1"
        )

    files = {sha(1): ["test/test_nn.py"], sha(2): [".ci/docker/build.sh"]}
    [draft] = regressions(Story(".-FF"), files=files, environment=environment)
    assert draft.details["environment_changes"] == [
        "Image changed from ci:old to ci:new",
        "ROCm changed from 7.0 to 7.1",
    ]
    assert suspects(draft) == [2, 1]


def test_a_revert_resolves_nothing_until_every_lane_has_passed():
    story = Story(".-FF-")
    story.trunk(".-FF-", **MI300)
    story.revert(culprit=2, at=4)
    assert regressions(story)[0].ending == (None, "Reverted in 0000004; waiting for 2 more results.")
    story.trunk(".", start=5)
    assert regressions(story)[0].ending.at is None
    story.trunk(".", start=7, **MI300)
    [draft] = regressions(story)
    assert (draft.ending, suspects(draft)) == ((hour(7), "Reverted in 0000004, and passing since 0000005."), [2, 1])


def test_a_regression_whose_test_no_longer_runs_is_closed_in_the_end_and_says_so():
    [draft] = regressions(Story(".FF"), newest=24 * 15)
    assert draft.ending == (hour(2 + 24 * 14), "Not seen for 14 days. No passing runs confirm a fix.")


def test_a_revert_that_passes_itself_is_named_once():
    story = Story(".-FF.")
    story.revert(culprit=2, at=4)
    assert regressions(story)[0].ending.text == "Reverted in 0000004, and passing since then."


def test_one_commit_that_breaks_thousands_of_tests_with_many_errors_is_one_regression_at_once(monkeypatch):
    story = Story(".F")
    job = story.runs[1].job
    good = story.passes[0].job
    members = [
        IncidentMember(job, job.at, n, f"a.py::test_{n}", f"error {n % 2000}", "regression", good_job=good)
        for n in range(5000)
    ]
    added = []
    extend = Breakage.extend
    monkeypatch.setattr(Breakage, "extend", lambda self, streaks: (added.append(len(streaks)), extend(self, streaks)))
    [(breakage, found)] = find_regressions(members, story.line)
    assert (len(found), breakage.ended) == (5000, False)
    assert sum(added) <= 5 * len(members)
