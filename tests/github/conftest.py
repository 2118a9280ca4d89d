"""A local GitHub that has an App, and a browser's part in its flows."""

import html
import re

import pytest
import requests
from django.test import Client
from django.utils import timezone

from hud.simulator.github.app import LocalGitHubWithApp
from tests.conftest import drain

APP_PAGE = "/accounts/github-app"


@pytest.fixture
def github(world, settings, tmp_path):
    with LocalGitHubWithApp(world, clock=lambda: timezone.now()) as server:
        settings.GITHUB_API_URL = settings.GITHUB_WEB_URL = server.url
        settings.GITHUB_TOKEN = server.token
        settings.HUD_DATA_DIR = tmp_path
        settings.MEDIA_ROOT = tmp_path / "files"
        yield server


def visit_github(address, form=None):
    """Returns where GitHub sends the browser next."""
    return requests.request("POST" if form else "GET", address, data=form, allow_redirects=False).headers["Location"]


def create_on_github(client, **fields):
    page = client.post(APP_PAGE, {"name": "Our HUD", "webhooks": "on", **fields}).text
    target, manifest = re.search(r'action="(http[^"]+)"><input [^>]*name="manifest" value="([^"]+)"', page).groups()
    return visit_github(html.unescape(target), {"manifest": html.unescape(manifest)})


@pytest.fixture
def app(github, admin_client):
    admin_client.get(create_on_github(admin_client))


@pytest.fixture
def installed(app, github):
    github.installed = True


def sign_in(github, login, client=None, **fields):
    client = client or Client()
    github.visitor = login
    back = visit_github(client.post("/accounts/sign-in/github", fields)["Location"])
    client.landing = client.get(back, follow=True)
    drain()
    return client


def routes(github, name):
    return [request for request in github.requests if request.route == name]
