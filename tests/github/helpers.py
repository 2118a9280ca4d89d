"""A browser's part in the flows of a GitHub App."""

import html
import re

import requests
from django.test import Client

from tests.support.work import drain

APP_PAGE = "/accounts/github-app"


def visit_github(url, form=None):
    """Returns where GitHub sends the browser next."""
    return requests.request("POST" if form else "GET", url, data=form, allow_redirects=False).headers["Location"]


def create_on_github(client, **fields):
    page = client.post(APP_PAGE, {"name": "Our HUD", "webhooks": "on", **fields}).text
    target, manifest = re.search(r'action="(http[^"]+)"><input [^>]*name="manifest" value="([^"]+)"', page).groups()
    return visit_github(html.unescape(target), {"manifest": html.unescape(manifest)})


def sign_in(github, login, client=None, **fields):
    client = client or Client()
    github.visitor = login
    back = visit_github(client.post("/accounts/sign-in/github", fields)["Location"])
    client.landing = client.get(back, follow=True)
    drain()
    return client


def routes(github, name):
    return [request for request in github.requests if request.route == name]
