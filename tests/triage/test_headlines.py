"""The lists of tests and incidents say when a filter is why they are empty."""

from hud.triage.models import Waiver
from tests.support.pages import headline_of, text_of
from tests.support.scenes import NAMES, RETRIED, START, Scene

PAGES = "/repos/example/torch"


def test_an_empty_list_says_what_its_filter_hides(db, client):
    scene = Scene()
    for position in range(6):
        scene.run(position, *([RETRIED] if position % 2 else []))
    scene.triage()
    response = client.get(f"{PAGES}/flaky", {"name": "nothing"})
    assert headline_of(response) == "No test named “nothing” is known to be flaky on MI200."
    assert "Hidden by the filters: 1 flaky test" in text_of(response)
    assert "Hidden" not in text_of(client.get(f"{PAGES}/flaky"))
    response = client.get(f"{PAGES}/incidents", {"gpu": "mi300"})
    assert headline_of(response) == "No incident in 14 days within these filters."
    assert "Hidden by the filters: 1 open incident" in text_of(response)
    assert headline_of(client.get(f"{PAGES}/failures", {"gpu": "mi300"})).endswith("within these filters.")


def test_the_advice_to_enable_a_test_again_is_the_same_for_any_time(db, client):
    scene = Scene(hours_apart=7 * 24)
    scene.trunk("...", mode="rerun_disabled_tests")
    Waiver.objects.create(repository=scene.repository, issue=5, test=NAMES[0], disables=True, opened_at=START)
    scene.triage()
    assert all("✓re-enable" in text_of(client.get(f"{PAGES}/disabled", {"days": days})) for days in (1, 14, 90))
