"""A world whose commits, trees and branches are those of a real git repository."""

import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from hud.simulator.entities import Commit, Pull
from hud.simulator.merging import merge_pull
from hud.simulator.objects import MergeConflictError, ObjectStore
from hud.simulator.world import World


class GitWorld(World):
    """A world in a new bare repository at `path`. It needs git 2.38.

    `files` may map each path to its new contents. A path alone gets the commit's message as its contents.
    """

    def __init__(self, path: Path, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.path = path
        self.objects = GitObjectStore(path, self.default_branch)
        self.commits = self.objects.commits

    def merge(self, pull: Pull, at: datetime, *, by_bot: bool = False) -> Commit:
        """Squash a pull request onto its base branch with git's own merge, and return the new commit."""
        commit = merge_pull(self, pull, at, "squash")
        if by_bot:
            pull.merge_commit = None
            pull.closing_labels = ["Merged"]
        return commit


class GitObjectStore(ObjectStore):
    """Commits and trees that git makes and merges."""

    def __init__(self, path: Path, default_branch: str) -> None:
        super().__init__(path.name)
        self._path = path
        path.mkdir(parents=True)
        self._git("init", "--bare", "--template=", f"--initial-branch={default_branch}")

    def commit_files(
        self, at: datetime, parents: Sequence[Commit], message: str, author: str, files: Iterable[str]
    ) -> Commit:
        """Store a commit that writes these files."""
        contents = files if isinstance(files, Mapping) else dict.fromkeys(files, f"{message}\n")
        self._git("read-tree", parents[0].sha if parents else "--empty")
        for path, text in contents.items():
            blob = self._git("hash-object", "-w", "--stdin", stdin=text)
            self._git("update-index", "--add", "--cacheinfo", f"100644,{blob},{path}")
        return self.commit_tree(at, parents, message, author, self._git("write-tree"))

    def commit_tree(self, at: datetime, parents: Sequence[Commit], message: str, author: str, tree: str) -> Commit:
        """Store a commit of a tree. Raise KeyError if git does not have the tree."""
        signature = {"NAME": author, "EMAIL": f"{author}@example.com", "DATE": at.isoformat(timespec="seconds")}
        identity = {f"GIT_{role}_{key}": text for role in ("AUTHOR", "COMMITTER") for key, text in signature.items()}
        options = [word for parent in parents for word in ("-p", parent.sha)]
        try:
            sha = self._git("commit-tree", tree, *options, stdin=f"{message}\n", **identity)
        except subprocess.CalledProcessError:
            raise KeyError(tree) from None
        compared = [parents[0].sha, sha] if parents else ["--root", "--no-commit-id", sha]
        files = self._git("diff-tree", "-r", "--name-only", *compared).splitlines()
        commit = self.commits.setdefault(sha, Commit(sha, at, [p.sha for p in parents], message, author, files))
        self._tree_by_commit[commit] = tree
        return commit

    def tree_of(self, commit: Commit) -> str:
        """Return the id of a commit's tree."""
        return self._tree_by_commit[commit]

    def merge(self, ours: Commit, theirs: Commit) -> str:
        """Return the tree that merges two commits, or raise MergeConflictError."""
        try:
            return self._git("merge-tree", "--write-tree", ours.sha, theirs.sha)
        except subprocess.CalledProcessError as error:
            if error.returncode != 1:
                raise
            raise MergeConflictError from None

    def set_ref(self, ref: str, commit: Commit | None) -> None:
        """Move a ref, or with None delete it. A fork's branch `OWNER:NAME` is kept as `refs/forks/OWNER/NAME`."""
        if ":" in ref:
            ref = ref.replace("refs/heads/", "refs/forks/").replace(":", "/")
        self._git("update-ref", *([ref, commit.sha] if commit else ["-d", ref]))

    def _git(self, *arguments: str, stdin: str = "", **variables: str) -> str:
        """Run git on the repository, without the machine's configuration, and return its output."""
        isolated = {"PATH": os.environ["PATH"], "GIT_DIR": str(self._path), "GIT_CONFIG_NOSYSTEM": "1", **variables}
        result = subprocess.run(
            ["git", *arguments], input=stdin, env=isolated, capture_output=True, encoding="utf-8", check=True
        )
        return result.stdout.strip()
