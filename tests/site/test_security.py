import json
import logging
import re
from pathlib import Path

import pytest
from django.conf import settings as configured
from django.contrib.auth.models import User

from hud.accounts.services.local_accounts import sign_in_path
from hud.site.logs import JsonFormatter
from tests.support.processes import environment, hud

BEHIND_A_PROXY = """
from django.core.management import call_command
from django.test import Client
call_command("check", "--deploy", "--fail-level", "WARNING")
for scheme in ({}, {"X-Forwarded-Proto": "https"}, {"X-Forwarded-Proto": "http"}):
    response = Client(headers={"Host": "hud.example.com", **scheme}).get("/static/hud.css")
    print(response.status_code, response.get("Location") or response["Strict-Transport-Security"].partition(";")[0])
"""


@pytest.mark.slow
def test_behind_a_proxy_the_deploy_check_is_clean_and_only_http_is_redirected(tmp_path):
    env = environment(tmp_path, HUD_BASE_URL="https://hud.example.com")
    result = hud("shell", "--verbosity", 0, "-c", BEHIND_A_PROXY, env=env)
    assert result.stdout.splitlines() == [
        "System check identified no issues (0 silenced).",
        "200 max-age=2592000",
        "200 max-age=2592000",
        "301 https://hud.example.com/static/hud.css",
    ], result.stderr


@pytest.mark.parametrize("path", ["/", "/no/such/page", "/api/v1/openapi.json"])
def test_only_the_sites_own_scripts_may_run(db, client, path):
    policy = dict(part.split(" ", 1) for part in client.get(path)["Content-Security-Policy"].split("; "))
    assert (policy["script-src"], policy["object-src"]) == ("'self'", "'none'")
    assert set(policy["form-action"].split()) == {"'self'", "https://github.com"}


def test_no_template_has_a_script_that_the_policy_would_block():
    inline = re.compile(r"""<script(?![^>]*\bsrc=)|<[^>]*\son[a-z]+=|["']javascript:""")
    templates = list(Path(configured.TEMPLATES[0]["DIRS"][0]).rglob("*.html"))
    assert len(templates) > 50
    assert [path.name for path in templates if inline.search(re.sub("{%.*?%}", "", path.read_text()))] == []


def test_a_request_is_logged_on_one_line_without_its_secrets(db, client, caplog):
    link = sign_in_path(User.objects.create_user("ann"))
    with caplog.at_level(logging.INFO, "hud"):
        for path in (link, "/accounts/github-app/created?code=hush", "/repos/a%0Ab/c/", "/healthz"):
            client.get(path)
    lines = [JsonFormatter().format(record) for record in caplog.records if record.name == "hud.requests"]
    assert [(entry["path"], entry["status"]) for entry in map(json.loads, lines)] == [
        ("/accounts/sign-in/<int:user_id>/<token>", 200),
        ("/accounts/github-app/created", 302),
        ("/repos/a%0Ab/c/", 404),
    ]
    assert not re.search(f"hush|\n|{link.rpartition('/')[2]}", "".join(lines))
