from types import SimpleNamespace

import pytest
from django.contrib.auth.models import User
from ninja.errors import HttpError

from hud.accounts.models import COMMAND_LINE
from hud.accounts.services.tokens import create_token
from hud.models import Repository
from hud.sync.services.local_repositories import add_local_repository
from hud.ui.api.changes import TRIAGE, TRIAGE_ON_GITHUB, requested_change

NAME = "acme/kernels"


@pytest.fixture
def repository(db):
    repository = add_local_repository(NAME, private=True)
    Repository.objects.update(local=False)
    return repository


@pytest.fixture
def ask(rf):
    """Call it to authenticate as a route would. It returns who asked, or the status of the refusal."""

    def ask(auth, token):
        request = rf.post("/", headers={"Authorization": f"Bearer {token}"} if token else {})
        request.resolver_match = SimpleNamespace(kwargs={"owner": "Acme", "repo": "kernels"})
        try:
            request.auth = auth(request)
        except HttpError as error:
            return error.status_code
        with requested_change(request) as (_, actor):
            return actor

    return ask


def test_only_this_repositorys_triage_token_may_change(repository, ask):
    other = add_local_repository("acme/other", private=True)
    assert ask(TRIAGE, create_token(repository, "cron", "triage", COMMAND_LINE)) == "token “cron”"
    assert ask(TRIAGE, create_token(repository, "cron", "read", COMMAND_LINE)) == 403
    assert ask(TRIAGE, create_token(repository, "cron", "upload", COMMAND_LINE)) == 403
    assert ask(TRIAGE, create_token(other, "cron", "triage", COMMAND_LINE)) == 401
    assert ask(TRIAGE, "") == 401


def test_a_token_has_only_the_rights_that_its_maker_still_has(repository, ask):
    User.objects.create(username="kim", is_superuser=True, is_staff=True)
    token = create_token(repository, "cron", "triage", "kim")
    assert ask(TRIAGE_ON_GITHUB, token) == "kim (token “cron”)"
    User.objects.update(is_superuser=False)
    assert (ask(TRIAGE, token), ask(TRIAGE_ON_GITHUB, token)) == ("kim (token “cron”)", 403)
    User.objects.update(is_staff=False)
    assert ask(TRIAGE, token) == 403


def test_a_triage_token_reads_a_private_repository(repository, client):
    headers = {"Authorization": f"Bearer {create_token(repository, 'cron', 'triage', COMMAND_LINE)}"}
    assert client.get(f"/api/v1/repos/{NAME}/jobs", headers=headers).status_code == 200
    assert client.get(f"/api/v1/repos/{NAME}/jobs").status_code == 404
