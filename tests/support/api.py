"""Calls a repository's API with a token."""

import json

from django.test import Client

from hud.accounts.models import COMMAND_LINE
from hud.accounts.services.tokens import create_token


def api_client(repository, maker=COMMAND_LINE):
    client = Client(headers={"Authorization": f"Bearer {create_token(repository, 'script', 'triage', maker)}"})

    def call(method, path, fields=None):
        body = "" if fields is None else json.dumps(fields)
        return client.generic(method, f"/api/v1/repos/{repository.full_name}/{path}", body, "application/json")

    return call
