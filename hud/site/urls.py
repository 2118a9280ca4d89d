"""The address of every page. Fixed prefixes come first, so they win over an owner of the same name."""

from django.conf import settings
from django.contrib.auth.views import LogoutView
from django.urls import include, path, register_converter
from django.views.generic import RedirectView

from hud.accounts.views import github_sign_in, local_accounts
from hud.bot.views import actions
from hud.bot.views import settings as bot_settings
from hud.dashboard.views import commits, grid, jobs, logs, overview, repositories, search, status, tokens
from hud.fleet.views import compare, csv_exports, hosts, pools
from hud.integrations.jenkins import views
from hud.lanes.views import lanes, planner, runs
from hud.mail.services.links import CONFIRM, STOP_ALERTS, UNSUBSCRIBE
from hud.mail.views import alerts, reports, signed_links, subscriptions
from hud.nightlies import views as nightlies
from hud.ops import views as health
from hud.ops import views as metrics
from hud.releases.views import backports, branches
from hud.releases.views import settings as release_settings
from hud.site.api import api
from hud.sync.views import github_app, log_rules, webhooks
from hud.triage.views import decisions, failures, incidents, tests
from hud.ui.views import live
from hud.ui.views.converters import SignedId
from hud.usage.views import utilization

register_converter(SignedId, "id")

account_pages = [
    path("sign-in", github_sign_in.SignInPage.as_view(), name="sign-in"),
    # allauth looks for these two names.
    path("sign-in/github", github_sign_in.start, name="github_login"),
    path("sign-in/github/done", github_sign_in.finish, name="github_callback"),
    path("sign-in/<int:user_id>/<token>", local_accounts.sign_in_link, name="sign-in-link"),
    path("sign-out", LogoutView.as_view(), name="sign-out"),
    path("password", local_accounts.password, name="password"),
    path("people", local_accounts.people, name="people"),
    path("people/<int:user_id>/toggle", local_accounts.toggle_account, name="toggle-account"),
    path("github-app", github_app.app_page, name="github-app"),
    path("github-app/created", github_app.created, name="github-app-created"),
    path("github-app/installed", github_app.installed, name="github-app-installed"),
    path("github-app/forget", github_app.forget, name="github-app-forget"),
    path(f"mail/{CONFIRM}/<int:key>/<token>", signed_links.confirm_page, name="confirm-subscription"),
    path(f"mail/{UNSUBSCRIBE}/<int:key>/<token>", signed_links.unsubscribe_page, name="unsubscribe"),
    path(f"mail/{STOP_ALERTS}/<int:key>/<token>", signed_links.stop_alerts_page, name="stop-alerts"),
]
triage_pages = [
    path("", overview.triage_page, name="repository"),
    path("green", overview.green_page, name="green"),
    path("incidents", incidents.incidents_page, name="incidents"),
    path("incidents/<int:incident_id>", incidents.incident_page, name="incident"),
    path("incidents/<int:incident_id>/change", decisions.change_incident, name="change-incident"),
    path("overrule/<id:job_id>", decisions.change_verdict, name="overrule"),
    path("waivers", decisions.waivers_page, name="waivers"),
    path("waivers/<int:waiver_id>/end", decisions.end, name="end-waiver"),
    path("track-record", decisions.track_record_page, name="track-record"),
    path("jobs", jobs.jobs_page, name="jobs"),
    path("pulls", commits.pulls_page, name="pulls"),
    path("failures", failures.failures_page, name="failures"),
    path("failures/<slug:digest>", failures.failure_page, name="failure"),
    path("search", search.search_page, name="search"),
    path("revision", live.revision, name="revision"),
]
test_pages = [
    path("flaky", tests.flaky_page, name="flaky"),
    path("flaky.csv", tests.flaky_csv, name="flaky-csv"),
    path("disabled", tests.disabled_page, name="disabled"),
    path("stopped", tests.stopped_page, name="stopped"),
    path("results/<int:report_id>/<int:file_id>", jobs.results_page, name="results"),
    path("test", tests.test_page, name="test"),
]
fleet_pages = [
    path("hosts", hosts.hosts_page, name="hosts"),
    path("host", hosts.host_page, name="host"),
    path("pools", pools.pools_page, name="pools"),
    path("pools.csv", csv_exports.pools_csv, name="pools-csv"),
    path("pool", pools.pool_page, name="pool"),
    path("pool.csv", csv_exports.history_csv, {"subject": "pool"}, name="pool-csv"),
    path("hosts.csv", csv_exports.hosts_csv, name="hosts-csv"),
    path("host.csv", csv_exports.history_csv, {"subject": "host"}, name="host-csv"),
    path("compare", compare.compare_page, name="compare"),
    path("compare.csv", csv_exports.comparison_csv, name="compare-csv"),
    path("compare-tests.csv", csv_exports.comparison_csv, {"tests": True}, name="compare-tests-csv"),
    path("lanes", lanes.lanes_page, name="lanes"),
    path("lanes/<slug:name>.csv", lanes.lanes_csv, name="lanes-csv"),
    path("lane", lanes.lane_page, name="lane"),
    path("lane/<slug:name>.csv", lanes.lane_csv, name="lane-csv"),
    path("planner", planner.planner_page, name="planner"),
    path("planner/<slug:name>.csv", planner.planner_csv, name="planner-csv"),
    path("utilization", utilization.utilization_page, name="utilization"),
    path("utilization.csv", utilization.utilization_csv, name="utilization-csv"),
]
release_pages = [
    path("branches", branches.branches_page, name="branches"),
    path("backports", backports.backports_page, name="backports"),
    path("releases/settings", release_settings.release_settings_page, name="release-settings"),
    path("nightlies", nightlies.nightlies_page, name="nightlies"),
    path("images", nightlies.images_page, name="images"),
]
mail_pages = [
    path("reports", reports.reports_page, name="reports"),
    path("reports/<int:report_id>", reports.archived_page, name="report"),
    path("reports/<int:report_id>/email", reports.email_page, name="report-email"),
    path("reports/<int:report_id>/email.txt", reports.text_page, name="report-text"),
    path("health", reports.health_page, name="health"),
    path("subscriptions", subscriptions.subscriptions_page, name="subscriptions"),
    path("subscriptions/<int:subscription_id>", subscriptions.change_subscription, name="change-subscription"),
    path("alerts", alerts.alerts_page, name="alerts"),
    path("alerts/<int:channel_id>", alerts.change_channel, name="change-channel"),
    path("sent", alerts.sent_page, name="sent-mail"),
    path("sent/<int:message_id>/again", alerts.send_again, name="send-again"),
]
bot_pages = [
    path("bot", actions.bot_log_page, name="bot-log"),
    path("bot/settings", bot_settings.bot_settings_page, name="bot-settings"),
    path("bot/comment/<int:number>", actions.post_comment, name="post-comment"),
    path("bot/rerun-excused/<int:number>", actions.rerun_excused, name="rerun-excused"),
    path("bot/rerun/<id:job_id>", actions.rerun_job, name="rerun-job"),
    path("bot/issue", actions.change_issue, name="change-issue"),
]
settings_pages = [
    path("status", status.status_page, name="status"),
    path("status/sync", status.sync_now, name="sync-now"),
    path("settings", repositories.settings_page, name="settings"),
    path("rules", log_rules.rules_page, name="rules"),
    path("jenkins", views.jenkins_page, name="jenkins-settings"),
    path("tokens", tokens.tokens_page, name="tokens"),
    path("tokens/<int:token_id>/revoke", tokens.revoke, name="revoke-token"),
]
repository_pages = [*triage_pages, *test_pages, *fleet_pages, *release_pages, *mail_pages, *bot_pages, *settings_pages]
github_like_pages = [
    path("", overview.triage_page),
    path("commit/<sha>", commits.commit_page, name="commit"),
    path("pull/<int:number>", commits.pull_page, name="pull"),
    path("run/<id:run_id>", runs.run_page, name="run"),
    path("run/<id:run_id>/shards.csv", runs.shards_csv, name="shards-csv"),
    path("job/<id:job_id>", jobs.job_page, name="job"),
    path("job/<id:job_id>/log", logs.log_page, name="log"),
    path("job/<id:job_id>/log.txt", logs.raw_log, name="raw-log"),
]
urlpatterns = [
    path("", repositories.home, name="home"),
    path("webhooks/github", webhooks.github_webhook, name="github-webhook"),
    path("healthz", health.healthz),
    # Browsers ask for it on any page that names no icon, such as a report shown as its email.
    path("favicon.ico", RedirectView.as_view(url=f"{settings.STATIC_URL}icon.svg")),
    path("metrics", metrics.metrics),
    path("search", search.search_everywhere, name="search-everywhere"),
    path("api/v1/", api.urls),
    path("accounts/", include(account_pages)),
    path("repos/add", repositories.add, name="add-repository"),
    path("repos/<owner>/<repo>/", include(repository_pages)),
    path("hud/<owner>/<repo>/", grid.grid_page),
    path("hud/<owner>/<repo>/<path:branch>", grid.grid_page, name="grid"),
    path("<owner>/<repo>/", include(github_like_pages)),
]
