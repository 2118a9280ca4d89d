"""Installation tokens, and their budget."""

from datetime import timedelta

import pytest
from django.utils import timezone

from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.github.services.budget import budget_of
from hud.github.services.client import app_login, github_for
from hud.site.worker import BlockedError
from hud.sync.services.polling import poll_work
from ingest.sources.errors import UnavailableError
from tests.github.helpers import routes
from tests.support.clock import ago
from tests.support.work import drain


def test_a_private_repository_syncs_on_one_token_and_the_apps_own_budget(installed, world, github, sync, settings):
    world.private = True
    settings.GITHUB_TOKEN = ""
    world.add_job(world.add_run(world.add_commit(ago(hours=1))))
    repository = sync()
    assert (repository.job_set.count(), app_login(repository)) == (1, "simulated-hud[bot]")
    assert (len(github.installation_tokens), github.budget.used) == (1, 0)
    assert budget_of(5001).current().remaining == github.installation_budget.remaining


def test_a_token_is_renewed_before_it_expires(installed, github, sync, time_machine):
    repository = sync()
    time_machine.move_to(timezone.now() + timedelta(minutes=56))
    github_for(repository).repository()
    assert (len(github.installation_tokens), 401 in {request.status for request in github.requests}) == (2, False)


def test_a_revoked_token_is_replaced_without_an_error(installed, github, sync):
    repository = sync()
    github.installation_tokens.clear()
    assert github_for(repository).repository().full_name == "example/torch"
    assert len(routes(github, "installation_token")) == 2


def test_a_spent_plain_token_does_not_hold_up_the_app(installed, github, sync):
    served = sync()
    other = Repository.objects.create(full_name="example/other", slug="example/other", since=ago(days=1))
    budget_of(None).pause(timezone.now() + timedelta(hours=1))
    for repository in (served, other):
        queue.enqueue([queue.new_work(repository, WorkKind.PULLS, "", Priority.PULL)])
    drain()
    assert list(Work.objects.values_list("repository", "tries")) == [(other.pk, 0)]


def test_a_repository_goes_back_to_the_plain_token_when_the_app_is_removed(installed, github, sync):
    repository = sync()
    github.installed = False
    queue.enqueue([queue.new_work(repository, WorkKind.PULLS, "", Priority.PULL)])
    drain()
    queue.retry_now(repository)
    drain()
    assert (app_login(Repository.objects.get()), Work.objects.count(), github.requests[-1].route) == (None, 0, "pulls")


def test_without_an_installation_or_a_token_it_says_where_to_install(app, sync, settings, monkeypatch):
    settings.GITHUB_TOKEN = ""
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UnavailableError, match=r"Install it at http.*/apps/simulated-hud/installations/new"):
        sync()


def test_a_changed_secret_key_stops_only_what_the_app_served(app, github, sync, settings):
    repository = sync()
    settings.SECRET_KEY = "another"
    sync()
    Repository.objects.update(installation=5001)
    queue.enqueue([queue.new_work(repository, WorkKind.PULLS, "", Priority.PULL)])
    with pytest.raises(BlockedError, match="HUD_SECRET_KEY"):
        drain()


def test_a_repository_is_hidden_when_the_app_is_removed_and_there_is_no_token(
    installed, github, sync, settings, monkeypatch
):
    repository = sync()
    settings.GITHUB_TOKEN = ""
    monkeypatch.setenv("PATH", "")
    github.installed = False
    queue.requeue([poll_work(repository)])
    with pytest.raises(BlockedError, match="not installed"):
        drain()
    assert Repository.objects.get().hidden
