import re

from playwright.sync_api import expect

from tests.e2e.helpers import DEMO


def failed_test_job(demo):
    jobs = demo.api(DEMO, "jobs?conclusion=failure&branch=main")["items"]
    monitored = (job for job in jobs if job["utilization"] and job["utilization"]["state"] == "ok")
    return next(job for job in monitored if job["failures"] and job["failures"][0]["test"])


def test_from_the_grid_to_a_commit_its_job_and_the_line_in_its_log(demo, page):
    job = failed_test_job(demo)
    page.goto("/")
    page.get_by_role("link", name=DEMO).click()
    expect(page.get_by_text("simulated data")).to_be_visible()
    page.get_by_role("link", name="Commits").click()
    page.locator(".grid").get_by_role("link", name=job["sha"][:7]).click()
    page.get_by_role("link", name=job["name"]).first.click()

    expect(page.locator(".card").first).to_contain_text(job["failures"][0]["test"])
    expect(page.locator(".timeline .bar-failed")).to_be_visible()
    expect(page.locator(".chart .legendtext").first).to_have_text("GPU activity")
    page.get_by_role("link", name=re.compile(r"Line \d+ of the log")).first.click()
    expect(page.locator(".line.target.failing")).to_be_in_viewport()
    expect(page.locator("#" + page.locator("#log").get_attribute("data-opening"))).to_be_in_viewport()

    echoed = page.locator("#log details .line:has(.ansi-6)").first
    expect(echoed).to_be_hidden()
    page.get_by_role("button", name="Unfold all").click()
    expect(echoed).to_be_visible()


def test_more_of_a_log_loads_in_place(demo, page):
    page.goto(f"/{DEMO}/job/{failed_test_job(demo)['id']}/log?first=60&last=70")
    page.get_by_role("link", name="Load lines 1 to 59").click()
    expect(page.locator("#L1")).to_be_attached()
    assert page.locator("#L60").count() == 1


def test_shards_open_and_filters_stay_in_the_address(page):
    page.goto(f"/hud/{DEMO}/main")
    page.get_by_label("GPU").select_option("mi300")
    page.wait_for_url(re.compile("gpu=mi300"))
    cells = page.locator(".grid tbody tr:first-child td")
    folded = cells.count()
    page.get_by_title("Show the 3 shards").first.click()
    expect(cells).to_have_count(folded + 2)
    assert "gpu=mi300" in page.url


def test_the_grid_shows_twenty_commits_and_names_every_column(page):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(f"/hud/{DEMO}/main")
    expect(page.locator(".grid tbody .commit-link").nth(19)).to_be_in_viewport(ratio=0.9)
    last = page.locator(".grid .names th").last
    expect(last.locator("a")).to_be_in_viewport(ratio=0.9)
    page.locator(".grid tbody tr:first-child td").nth(-2).hover()
    expect(page.locator("#column-name")).to_have_text(last.get_attribute("data-name"))


def test_a_refresh_keeps_the_readers_place(page):
    page.clock.install()
    page.goto(f"/hud/{DEMO}/main")
    page.locator("#grid-frame").evaluate("frame => frame.scrollTop = 200")

    def changed(route):
        response = route.fetch()
        route.fulfill(response=response, body=response.text().replace("</h1>", " Refreshed.</h1>"))

    page.route(page.url, changed)
    page.clock.fast_forward(31_000)
    expect(page.locator("h1")).to_contain_text("Refreshed.")
    assert page.locator("#grid-frame").evaluate("frame => frame.scrollTop") == 200


def test_a_page_is_fetched_again_only_when_its_revision_changes(page):
    # No check runs until the test moves the clock.
    page.clock.install(time=0)
    page.clock.pause_at(60)
    page.goto(f"/hud/{DEMO}/main")
    # Otherwise the page would also be fetched after 30 s, changed or not.
    page.locator("[data-live]").evaluate_all("parts => parts.forEach(part => part.dataset.live = 3600)")
    revision = page.locator("body").get_attribute("data-revision")
    page.route("**/revision", lambda route: route.fulfill(body=revision))
    requested = []
    page.on("request", lambda request: requested.append(request.url))

    def run_until_requested(times, ending):
        for _ in range(150):
            if sum(url.endswith(ending) for url in requested) >= times:
                return
            page.clock.run_for(2000)
            page.wait_for_timeout(200)
        raise AssertionError(f"too few requests for {ending}: {requested}")

    # A check starts only after the one before it has ended, so two whole checks saw no change.
    run_until_requested(3, "/revision")
    assert page.url not in requested

    revision = "changed"
    run_until_requested(1, page.url)


def test_the_keyboard_alone_filters_walks_the_grid_and_searches(demo, page):
    page.goto(f"/hud/{DEMO}/main")
    page.get_by_label("GPU").focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.wait_for_url(re.compile("gpu=mi300"))
    page.locator(".grid tbody .commit-link").first.focus()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".grid tbody .commit-link").nth(1)).to_be_focused()
    page.locator(".grid tbody tr:has(td a) .commit-link").first.focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".grid tbody td a").first).to_be_focused()

    job = failed_test_job(demo)
    page.keyboard.press("/")
    page.keyboard.type(f"https://github.com/{DEMO}/actions/runs/{job['run_id']}/job/{job['id']}\n")
    expect(page.locator("h1")).to_contain_text(job["name"])


def open_incident(page, words):
    page.goto(f"/repos/{DEMO}/")
    page.locator(".incidents tr", has_text=words).first.get_by_role("link").first.click()


def test_the_on_call_finds_the_regression_its_suspects_and_hardware_in_one_click(page):
    page.goto(f"/repos/{DEMO}/")
    expect(page.locator("h1")).to_contain_text("MI200 on main has been red since")
    expect(page.locator(".incidents").first).not_to_contain_text("libhipblaslt")
    open_incident(page, "invalid configuration")
    expect(page.get_by_role("heading", name=re.compile("suspect commit|Culprit"))).to_be_visible()
    expect(page.locator(".matrix")).to_contain_text("MI300")
    expect(page.get_by_role("heading", name=re.compile("pull requests? hit"))).to_be_visible()


def test_the_keyboard_zooms_a_chart_and_opens_a_mark(page):
    open_incident(page, "invalid configuration")
    chart = page.locator(".chart").first
    expect(chart.locator("svg").first).to_be_visible()
    whole = chart.evaluate("chart => String(chart.layout.xaxis.range)")
    chart.press("+")
    expect(chart.locator(".hovertext")).to_be_visible()
    assert chart.evaluate("chart => String(chart.layout.xaxis.range)") != whole
    chart.press("Enter")
    page.wait_for_url(re.compile("/job/"))


def test_the_on_call_finds_the_host_to_drain_and_the_image_that_changed(page):
    open_incident(page, "Drain the host")
    page.locator(".facts .host-link").click()
    expect(page.locator("p.answer")).to_contain_text(re.compile(r"suspect\s+\d+ of \d+ jobs failed"))
    open_incident(page, "HIPBLAS_STATUS_NOT_SUPPORTED")
    expect(page.get_by_text("Image changed from")).to_be_visible()
