"""People's decisions, as their browser sends them."""

import re

import pytest
from django.contrib.auth.models import User

from hud.accounts.models import ApiToken
from hud.ci.models import PullRequest
from hud.triage.models import Activity, Waiver
from hud.triage.services.incident_actions import add_note
from hud.triage.services.overrules import overrule_verdict
from tests.support.pages import text_of
from tests.support.scenes import A, B, Error

REPO = "/repos/example/torch"
WAIVER = {"test": A, "owner": "kim", "days": 7, "reason": "New driver"}


@pytest.fixture
def incident(scene, once, client):
    def write():
        scene.trunk(".FF")
        return scene.incidents()

    [incident] = scene.write_once(once, write)
    client.force_login(User.objects.create_superuser("kim"))
    return incident


def form_token(client, url):
    return {"csrfmiddlewaretoken": re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(url).text)[1]}


@pytest.mark.parametrize(
    ("page", "action", "fields", "rows"),
    [
        ("incidents/{}", "/change", {"change": "note", "value": "Looking"}, Activity.objects.filter(action="note")),
        ("waivers", "", WAIVER, Waiver.objects.all()),
        ("tokens", "", {"name": "bench", "scope": "upload"}, ApiToken.objects.all()),
    ],
)
def test_a_form_that_is_sent_twice_acts_once_but_a_new_page_can_send_the_same(
    incident, client, page, action, fields, rows
):
    url = f"{REPO}/{page.format(incident.pk)}"
    sent = fields | form_token(client, url)
    first, second = (text_of(client.post(url + action, sent, follow=True)) for _ in range(2))
    assert (rows.count(), "already been sent" in first, "already been sent" in second) == (1, False, True)
    client.post(url + action, fields | form_token(client, url))
    assert rows.count() == 2


def test_a_refused_form_is_refused_again_for_the_same_reason(incident, client):
    sent = WAIVER | {"gpus": "mi2000"} | form_token(client, f"{REPO}/waivers")
    for _ in range(2):
        assert "No GPU family is called 'mi2000'. Choose from mi200." in text_of(client.post(f"{REPO}/waivers", sent))
    assert not Waiver.objects.exists()


@pytest.mark.parametrize(
    ("name", "stored"),
    [("MI250", "mi200"), ("gfx90a", "mi200"), ("MI250X, gfx90a:xnack-", "mi200"), ("ROCm", "rocm")],
)
def test_a_waiver_for_a_model_or_a_gfx_target_covers_its_family(scene, incident, client, name, stored):
    client.post(f"{REPO}/waivers", WAIVER | {"gpus": name})
    assert (Waiver.objects.get().platforms, scene.verdict(2)) == ([stored], "unstable")


def test_a_note_is_edited_and_deleted(incident, client):
    page = f"{REPO}/incidents/{incident.pk}"
    note = {"note": add_note(incident, "Only on MI300", "lee").pk}
    edited = text_of(client.post(f"{page}/note", note | {"text": "Only on <MI200>"}, follow=True))
    assert ("Only on <MI200> (edited by kim" in edited, "Only on MI300" in edited) == (True, False)
    assert "The note is empty" in text_of(client.post(f"{page}/note", note | {"text": " "}, follow=True))
    deleted = text_of(client.post(f"{page}/note", note | {"delete": ""}, follow=True))
    assert ("kim deleted a note by lee" in deleted, "Only on <MI200>" in deleted) == (True, False)
    assert "This note has been deleted" in text_of(client.post(f"{page}/note", note | {"text": "x"}, follow=True))


def test_only_its_author_or_an_administrator_changes_a_note(incident, client):
    User.objects.update(is_superuser=False)
    url = f"{REPO}/incidents/{incident.pk}/note"
    theirs, own = (add_note(incident, "Looking", author) for author in ("lee", "kim"))
    assert [client.post(url, {"note": note.pk, "delete": ""}).status_code for note in (theirs, own)] == [403, 302]
    assert list(Activity.objects.filter(action="note")) == [theirs]


def test_an_overrule_of_a_whole_job_shows_beside_it_on_the_pull_request(scene, client):
    job = scene.pull(1, 2, Error(), Error(B))
    PullRequest.objects.update(head_sha="head1")
    overrule_verdict(scene.triage().get(job), "infra", "The rack lost power.", "kim")
    assert "kim decided: The rack lost power." in text_of(client.get("/example/torch/pull/1"))


def test_an_overrule_on_an_earlier_push_stays_on_the_pull_request_with_its_author(scene, client):
    job = scene.pull(1, 2, Error())
    PullRequest.objects.update(head_sha="next")
    overrule_verdict(scene.triage().get(job).failures.get(), "flaky", "Seen locally.", "kim")
    assert re.search(r"Overruled .*kim ?: Seen locally", text_of(client.get("/example/torch/pull/1")))
