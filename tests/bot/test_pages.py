import pytest

from hud.bot.models import BotAction, BotSettings
from hud.bot.views.markdown import comment_html
from tests.support.pages import text_of
from tests.support.pull_requests import CONV, LANE, flake, headline_on, land, lost_runner, propose, writes_to
from tests.support.work import drain

BOT = "/repos/example/torch/bot"
FORM = {"mode": "on", "handle": "@gpu-hud", "sets_check": "on", "reruns_per_day": 20, "issues_per_day": 5}


@pytest.fixture
def job(world, sync):
    land(world)
    job = lost_runner(world, propose(world)[1])
    sync()
    return job


def pull_page(client, job):
    return text_of(client.get(f"/example/torch/pull/{job.run.pull.number}"))


def test_the_preview_is_the_default_and_off_hides_it(client, admin_client, job):
    text = pull_page(client, job)
    assert "preview, not posted on GitHub !Nothing blocks; 1 failure is unrelated" in text
    assert "Post on GitHub" not in text
    admin_client.post(f"{BOT}/settings", FORM | {"mode": "off"})
    assert "PR comment" not in pull_page(client, job)


def test_an_administrator_switches_it_on(client, admin_client, job):
    admin_client.post(f"{BOT}/settings", FORM | {"required_lanes": LANE})
    drain()
    assert headline_on(job.run.pull).startswith("⚠️ Nothing blocks")
    assert "“GPU HUD” check: success" in pull_page(client, job)


def test_the_pages_say_why_it_stays_in_preview(world, client, admin_client, job):
    world.permissions.clear()
    why = "stays in preview. The token's owner has no write permission on example/torch."
    assert why in text_of(admin_client.post(f"{BOT}/settings", FORM, follow=True))
    assert why in pull_page(client, job)


@pytest.mark.parametrize(
    ("field", "value", "error"),
    [
        ("required_lanes", "rocm / linux-rocm / tset", "No synced job is named"),
        ("handle", "a b", "letters, digits and hyphens"),
        ("reruns_per_day", -1, "greater than or equal to 0"),
    ],
)
def test_bad_settings_are_refused(admin_client, job, field, value, error):
    assert error in text_of(admin_client.post(f"{BOT}/settings", FORM | {field: value}))
    assert not BotSettings.objects.exists()


def test_a_reader_can_change_nothing(client, django_user_model, github, job):
    client.force_login(django_user_model.objects.create_user("sim-dev-05"))
    for path in ("settings", "comment/1", "rerun-excused/1", f"rerun/{job.id}", "issue"):
        assert client.post(f"{BOT}/{path}", FORM).status_code == 403
    drain()
    assert writes_to(github) == []


def test_the_buttons_work_in_preview_and_are_logged(admin_client, github, job):
    assert "Re-run 1 flaky or infra job" in pull_page(admin_client, job)
    for path in ("comment/1", "rerun-excused/1", f"rerun/{job.id}"):
        admin_client.post(f"{BOT}/{path}")
    drain()
    assert sorted(writes_to(github)) == ["add_comment", "rerun_job"]
    assert "Re-run, asked for by admin" in text_of(admin_client.get(f"/example/torch/job/{job.id}"))
    assert f"admin Re-run {job.name}" in text_of(admin_client.get(BOT))


def test_a_refused_rerun_shows_its_cause(world, admin_client, job):
    world.permissions.clear()
    admin_client.post(f"{BOT}/rerun/{job.id}")
    drain()
    text = text_of(admin_client.get(f"/example/torch/job/{job.id}"))
    assert ("dropped. GitHub answered 403" in text, "Re-run this job" in text) == (True, True)


def test_a_person_opens_and_closes_a_flaky_tests_issue(world, sync, admin_client):
    flake(world)
    sync()
    page = f"/repos/example/torch/test?id={CONV}"
    assert "Open a DISABLED issue" in text_of(admin_client.get(page))
    admin_client.post(f"{BOT}/issue", {"test": CONV})
    drain()
    assert "Close the issue" in text_of(admin_client.get(page))
    admin_client.post(f"{BOT}/issue", {"test": CONV, "close": ""})
    drain()
    (issue,) = world.issues.values()
    assert (issue.closed_at is not None, BotAction.objects.first().reason) == (
        True,
        "Closed before enough runs had passed.",
    )


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "a <img src=x onerror=alert(1)>",
        "<details><summary>a</summary><img src=x>",
        "![x](http://evil.example/x.png) [y](javascript:alert(1))",
    ],
)
def test_the_preview_lets_no_html_through(text):
    assert not any(markup in comment_html(text) for markup in ("<script", "<img", "<details", 'href="javascript'))
