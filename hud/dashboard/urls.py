"""The URLs of this feature's pages and API routes. `hud.site.urls` gives each list its prefix."""

from django.urls import path

from hud.dashboard.api import jobs as jobs_api
from hud.dashboard.api import pulls as pulls_api
from hud.dashboard.api import status as status_api
from hud.dashboard.views import commits, grid, jobs, logs, overview, removal, repositories, search, status, tokens

site_pages = [
    path("", repositories.home, name="home"),
    path("search", search.search_everywhere, name="search-everywhere"),
    path("repos/add", repositories.add_repository_view, name="add-repository"),
    path("hud/<owner>/<repo>/", grid.grid_page),
    path("hud/<owner>/<repo>/<path:branch>", grid.grid_page, name="grid"),
]
repository_pages = [
    path("", overview.triage_page, name="repository"),
    path("green", overview.green_page, name="green"),
    path("jobs", jobs.jobs_page, name="jobs"),
    path("pulls", commits.pulls_page, name="pulls"),
    path("search", search.search_page, name="search"),
    path("results/<int:report_id>/<int:file_id>", jobs.results_page, name="results"),
    path("status", status.status_page, name="status"),
    path("status/sync", status.sync_now, name="sync-now"),
    path("settings", repositories.settings_page, name="settings"),
    path("remove", removal.removal_page, name="remove-repository"),
    path("tokens", tokens.tokens_page, name="tokens"),
    path("tokens/<int:token_id>/revoke", tokens.revoke_token, name="revoke-token"),
]
github_like_pages = [
    path("", overview.triage_page),
    path("commit/<sha>", commits.commit_page, name="commit"),
    path("pull/<int:number>", commits.pull_page, name="pull"),
    path("job/<id:job_id>", jobs.job_page, name="job"),
    path("job/<id:job_id>/log", logs.log_page, name="log"),
    path("job/<id:job_id>/log.txt", logs.raw_log, name="raw-log"),
]
api_routers = [jobs_api.router, pulls_api.router, status_api.router]
