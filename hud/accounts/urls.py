"""The URLs of this feature's pages. `hud.site.urls` gives each list its prefix."""

from django.contrib.auth.views import LogoutView
from django.urls import path

from hud.accounts.views import github_sign_in, local_accounts, people

account_pages = [
    path("sign-in", github_sign_in.SignInPage.as_view(), name="sign-in"),
    # allauth looks for these two names.
    path("sign-in/github", github_sign_in.start_sign_in, name="github_login"),
    path("sign-in/github/done", github_sign_in.finish_sign_in, name="github_callback"),
    path("sign-in/<int:user_id>/<token>", local_accounts.sign_in_link, name="sign-in-link"),
    path("sign-out", LogoutView.as_view(), name="sign-out"),
    path("password", local_accounts.password_page, name="password"),
    path("people", people.people_page, name="people"),
    path("people/<int:user_id>", people.person_page, name="person"),
    path("people/<int:user_id>/link", people.issue_link, name="issue-link"),
    path("people/<int:user_id>/delete", people.delete_account_view, name="delete-account"),
    path("people/<int:user_id>/toggle", people.toggle_account, name="toggle-account"),
]
