"""A site with no GitHub: its administrator connects Jenkins and a bench machine."""

import requests

from hud.simulator.formats.junit import Case, junit_xml
from hud.simulator.jenkins import Build, LocalJenkins
from tests.e2e.helpers import sign_in_link, watched_page
from tests.support.clock import ago
from tests.support.processes import environment, hud, serving
from tests.support.servers import wait_until


def test_jenkins_and_a_token_are_set_up_in_the_browser(browser, tmp_path):
    env = environment(tmp_path)
    hud("token", "a/b", "--public", env=env)
    with (
        LocalJenkins("a/b") as jenkins,
        serving(env=env, log=tmp_path / "log") as server,
        watched_page(browser, server) as page,
    ):
        jenkins.add("team/tests", Build(ago(hours=1), "a" * 40, "FAILURE", console="KeyError: 'tile'\n"))
        page.goto(sign_in_link(server))
        page.locator("main button").first.click()
        page.goto("/repos/a/b/jenkins")
        for name, value in {"url": jenkins.url, "user": jenkins.user, "token": jenkins.token, "jobs": "team"}.items():
            page.fill(f"[name={name}]", value)
        page.get_by_role("button", name="Save").click()
        [job] = wait_until(lambda: [job for job in server.api("a/b", "jobs")["items"] if job["failures"]], "the build")
        page.goto(f"/a/b/job/{job['id']}")
        assert "KeyError: 'tile'" in page.inner_text("main")
        assert page.get_by_role("link", name="Jenkins ↗").get_attribute("href").startswith(jenkins.url)

        page.goto("/repos/a/b/tokens")
        page.get_by_label("Name").fill("bench")
        page.get_by_role("button", name="Create token").click()
        headers = {"Authorization": f"Bearer {page.inner_text('#new-token')}"}

        def upload():
            files = {"files": ("report.xml", junit_xml([Case("test_a.py::test_x")]))}
            return requests.post(f"{server.url}/api/v1/repos/a/b/uploads", headers=headers, files=files, timeout=60)

        assert upload().json()["tests"]["passed"] == 1
        page.get_by_role("row", name="bench").get_by_role("button", name="Revoke").click()
        page.get_by_text("Token revoked").wait_for()
        assert upload().status_code == 401
    assert "GitHub" not in server.output
    assert "Traceback" not in server.output
