"""Makes and revokes a repository's tokens."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from hud.accounts.models import ApiToken
from hud.accounts.queries import may_administer
from hud.accounts.services.tokens import create_token
from hud.accounts.views.decorators import requires
from hud.core.links import base_url, page_url
from hud.core.models import Repository
from hud.dashboard.forms import TokenForm
from hud.ui.views.base import render_page, repository_page
from hud.ui.views.submitting import submit_once


@never_cache
@repository_page
@requires(may_administer)
def tokens_page(request: HttpRequest, repository: Repository) -> HttpResponseBase:
    """List a repository's tokens, and create one. A new token is shown only in this response."""
    form = TokenForm(request.POST if request.method == "POST" else None, label_suffix="")
    token: str | None = ""
    if form.is_valid():
        actor = request.user.get_username()
        token = submit_once(request, lambda: create_token(repository, actor=actor, **form.cleaned_data))
        if not token:
            return redirect(page_url(repository, "tokens"))
        form = TokenForm(label_suffix="")
    tokens = ApiToken.objects.filter(repository=repository).order_by("-created_at")
    return render_page(
        request, repository, "dashboard/tokens.html", form=form, token=token, tokens=tokens, server=base_url(request)
    )


@require_POST
@repository_page
@requires(may_administer)
def revoke_token(request: HttpRequest, repository: Repository, token_id: int) -> HttpResponseBase:
    """Delete a token."""
    ApiToken.objects.filter(repository=repository, pk=token_id).delete()
    messages.success(request, "Token revoked. Uploaded results are kept.")
    return redirect(page_url(repository, "tokens"))
