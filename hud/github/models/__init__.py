from hud.github.models.github import Budget, CachedReply
from hud.github.models.github_app import Access, GitHubApp, InstallationToken

__all__ = ["Access", "Budget", "CachedReply", "GitHubApp", "InstallationToken"]
