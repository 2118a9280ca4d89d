import pytest
import time_machine

from tests.mail.history import MONDAY_AFTER
from tests.support.mail_servers import mailbox_on, webhook_server
from tests.support.scenes import Scene


@pytest.fixture(autouse=True)
def site(settings, tmp_path):
    settings.HUD_BASE_URL = "http://testserver"
    settings.HUD_DATA_DIR = tmp_path


@pytest.fixture
def clock():
    with time_machine.travel(MONDAY_AFTER, tick=False) as traveller:
        yield traveller


@pytest.fixture
def scene(db, clock):
    return Scene()


@pytest.fixture
def mailbox(settings):
    with mailbox_on() as box:
        settings.HUD_MAIL_SERVER = box.server
        yield box


@pytest.fixture
def webhook():
    with webhook_server() as server:
        yield server
