"""A repository's own log rules, with a preview on its stored logs."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect

from hud.accounts.queries import may_administer
from hud.accounts.views.decorators import requires
from hud.core.models import Repository
from hud.core.tasks.notify import notify_workers_on_commit
from hud.sync.services.log_rules import preview_on_stored_logs, save_rules
from hud.ui.views.base import render_page, repository_page
from ingest.parsers.logs.rules import RuleError, builtin_rules
from ingest.parsers.text import storable


@repository_page
@requires(may_administer)
def rules_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Show the repository's log rules, and preview or save the posted ones."""
    text = storable(request.POST.get("rules", repository.log_rules)).replace("\r\n", "\n")
    context: dict[str, object] = {}
    try:
        if "preview" in request.POST:
            context["preview"] = preview_on_stored_logs(repository, text)
        elif request.method == "POST":
            count = save_rules(repository, text, apply="apply" in request.POST)
            notify_workers_on_commit()
            applied = f" {count:,} stored jobs are being explained again." if count else ""
            messages.success(request, f"Saved. The rules apply to logs from now on.{applied}")
            return redirect(request.path)
    except RuleError as error:
        context["error"] = str(error)
    return render_page(request, repository, "sync/log_rules.html", text=text, builtin=builtin_rules().rules, **context)
