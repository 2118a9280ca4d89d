import pytest
from django.core.management import CommandError, call_command

from hud.mail.models import AlertChannel, Subscription
from hud.mail.services.alert_sources import current_conditions
from hud.owners.models import OwnedFile
from tests.support.pages import headline_of, text_of
from tests.support.scenes import HANG, START, A, Error, Scene

PAGES = "/repos/example/torch"
OPS = "test_ops.py::TestOps::test_x"


@pytest.fixture
def scene(db):
    """A flake in a file of `module: nn`, a regression in one of `@org/ops`, and a bad host."""
    scene = Scene()
    scene.trunk(".F..F..F..", Error(signature="TimeoutError", recovered=True), lane="flaky")
    scene.trunk(".......FFF", Error(OPS), report=())
    for position in range(6):
        scene.run(position, HANG, lane="hosts", host="bad")
        scene.run(position, lane="hosts", host=f"good-{position % 2}")
    owned = {"test_nn.py": {"labels": ["module: nn"]}, "test_ops.py": {"code_owners": ["@org/ops"]}}
    for file, owners in owned.items():
        OwnedFile.objects.update_or_create(repository=scene.repository, file=file, defaults={"path": file, **owners})
    return scene.triage()


def test_pages_and_the_api_show_owners_and_narrow_to_one(scene, client, capsys):
    def items(route, **query):
        return client.get(f"/api/v1{PAGES}/{route}", query).json()["items"]

    owners = {item["kind"]: item["owners"] for item in items("incidents")}
    assert owners == {"flaky": ["module: nn"], "regression": ["@org/ops"], "host": []}
    assert [item["kind"] for item in items("incidents", owned_by="module: nn")] == ["flaky"]
    assert [item["test"] for item in items("tests", owned_by="ORG/ops")] == [OPS]
    assert {item["owners"][0] for item in items("tests", owned_by="module: nn")} == {"module: nn"}
    assert items("tests", owned_by="nobody") == []
    assert items("owners")[0] == {"name": "@org/ops", "files": ["test_ops.py"]}

    page = client.get(f"{PAGES}/incidents", {"owner": "@org/ops"})
    assert headline_of(page).startswith("1 incident")
    assert "Hidden by the filters: 2 open incidents" in text_of(page)
    assert "Owner module: nn" in text_of(client.get(f"{PAGES}/test", {"id": A}))
    assert A not in text_of(client.get(f"{PAGES}/flaky", {"owner": "@org/ops"}))
    assert client.get(f"{PAGES}/flaky.csv", {"owner": "module: nn"}).getvalue().endswith(b",module: nn\r\n")

    call_command("owners", "example/torch", f"test/{OPS}", "other.py")
    assert capsys.readouterr().out == "test_ops.py\t@org/ops\nother.py\t(no owner)\n"


def test_an_owners_report_has_only_their_tests(scene, capsys):
    def report(owner):
        call_command("report", "example/torch", "--week", str(START.date()), "--text", "--owner", owner)
        return capsys.readouterr().out

    text = report("org/ops")
    assert "@org/ops has 1 open incident" in text
    assert ("test_x" in text, "test_a" in text, "bad" in text) == (True, False, False)
    assert A in report("module: nn")
    with pytest.raises(CommandError, match="owns no known test"):
        report("@nobody")


def test_a_channel_and_a_subscription_can_be_one_owners(scene, admin_client):
    for owner in ("@org/ops", "module: nn", ""):
        channel = {"address": "team@example.com", "topics": ["regression", "host"], "owner": owner}
        assert admin_client.post(f"{PAGES}/alerts", channel).status_code == 302
    conditions = {item.test_owner: list(current_conditions(item)) for item in AlertChannel.objects.all()}
    assert {owner: len(found) for owner, found in conditions.items()} == {"@org/ops": 1, "module: nn": 0, "": 2}
    assert conditions["@org/ops"][0].detail.endswith("Owner: @org/ops.")

    schedule = {"address": "team@example.com", "is_list": "on", "weekday": 0, "hour": 8, "time_zone": "UTC"}
    for owner in ("@org/ops", ""):
        admin_client.post(f"{PAGES}/subscriptions", schedule | {"owner": owner})
    assert sorted(item.filter.label for item in Subscription.objects.all()) == ["@org/ops", "all of CI"]
