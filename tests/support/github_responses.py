"""Parts for tests that script GitHub's responses themselves."""


class NoRateLimitStore:
    def __getattr__(self, name):
        return lambda *arguments: None


def run_json(**fields):
    repository = {"id": 1, "full_name": "a/b"}
    base = {"id": 7, "head_sha": "a" * 40, "head_branch": "fix", "created_at": "2026-01-01T00:00:00Z"}
    return base | {"repository": repository, "head_repository": repository, "event": "pull_request"} | fields
