"""The settings of a repository's Jenkins server."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect

from hud.accounts.queries import is_administrator
from hud.accounts.views.decorators import requires
from hud.core.links import page_url
from hud.core.models import Repository
from hud.core.tasks.notify import notify_workers_on_commit
from hud.integrations.jenkins.forms import JenkinsForm
from hud.integrations.jenkins.models import JenkinsServer
from hud.integrations.jenkins.services.polling import save_server
from hud.ui.views.base import render_page, repository_page


# Workers fetch this URL from inside the network, which is not for a repository's admin to direct.
@repository_page
@requires(is_administrator)
def jenkins_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """Show, save or delete the repository's Jenkins settings."""
    server = JenkinsServer.objects.filter(repository=repository).first()
    if "forget" in request.POST:
        JenkinsServer.objects.filter(repository=repository).delete()
        messages.success(request, "Jenkins is no longer read, and its token is deleted. Its builds stay.")
        return redirect(request.path)
    current = {"url": server.url, "user": server.user, "jobs": server.jobs} if server else {}
    form = JenkinsForm(server, request.POST if request.method == "POST" else None, initial=current, label_suffix="")
    if form.is_valid():
        save_server(repository, **form.cleaned_data)
        notify_workers_on_commit()
        messages.success(request, "Saved. This page shows whether Jenkins can be read.")
        return redirect(page_url(repository, "status"))
    return render_page(request, repository, "integrations/jenkins/settings.html", form=form, jenkins=server)
