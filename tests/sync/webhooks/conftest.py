import pytest

from hud.simulator.github.webhooks import Webhooks

SECRET = "simulated webhook secret"


@pytest.fixture
def hooks(github):
    return Webhooks(github)


@pytest.fixture
def deliver(db, client, settings):
    """Call it to post webhooks. It returns the last response."""
    settings.GITHUB_WEBHOOK_SECRET = SECRET

    def deliver(*webhooks, secret=SECRET, content_type="application/json"):
        for webhook in webhooks:
            headers = webhook.headers(secret) | {"Content-Type": content_type}
            response = client.generic("POST", "/webhooks/github", webhook.body, content_type, headers=headers)
        return response

    return deliver
