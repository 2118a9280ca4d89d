"""A local GitHub that has an App."""

import pytest
from django.utils import timezone

from hud.simulator.github.app import LocalGitHubWithApp
from tests.github.helpers import create_on_github


@pytest.fixture
def github(world, settings, tmp_path):
    with LocalGitHubWithApp(world, clock=lambda: timezone.now()) as server:
        settings.GITHUB_API_URL = settings.GITHUB_WEB_URL = server.url
        settings.GITHUB_TOKEN = server.token
        settings.HUD_DATA_DIR = tmp_path
        settings.MEDIA_ROOT = tmp_path / "files"
        yield server


@pytest.fixture
def app(github, admin_client):
    admin_client.get(create_on_github(admin_client))


@pytest.fixture
def installed(app, github):
    github.installed = True
