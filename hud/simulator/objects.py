"""Stores a world's commits and trees without git. `hud.simulator.git` stores them in a real repository."""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import datetime

from hud.simulator.entities import Commit


class MergeConflictError(Exception):
    """Both sides of a merge changed the same lines."""


class ObjectStore:
    """Commits whose files have no contents. A tree is the set of commits whose edits it holds, so none conflict."""

    def __init__(self, name: str) -> None:
        self.commits: dict[str, Commit] = {}
        self._name = name
        self._edits_by_tree: dict[str, frozenset[Commit]] = {}
        self._tree_by_commit: dict[Commit, str] = {}

    def commit_files(
        self, at: datetime, parents: Sequence[Commit], message: str, author: str, files: Iterable[str]
    ) -> Commit:
        """Store a commit that edits these files."""
        sha = hashlib.sha1(f"{self._name} {len(self.commits)} {message}".encode()).hexdigest()
        self.commits[sha] = Commit(sha, at, [parent.sha for parent in parents], message, author, list(files))
        return self.commits[sha]

    def commit_tree(self, at: datetime, parents: Sequence[Commit], message: str, author: str, tree: str) -> Commit:
        """Store a commit of a tree that `tree_of` or `merge` has returned. Raise KeyError for any other."""
        edits = self._edits_by_tree[tree] ^ (self._edits_of(parents[0]) if parents else frozenset())
        commit = self.commit_files(at, parents, message, author, sorted({path for e in edits for path in e.files}))
        self._tree_by_commit[commit] = tree
        return commit

    def tree_of(self, commit: Commit) -> str:
        """Return the id of a commit's tree."""
        return self._store_tree(self._edits_of(commit))

    def merge(self, ours: Commit, theirs: Commit) -> str:
        """Return the tree that merges two commits, or raise MergeConflictError."""
        ancestor = self.merge_base(ours, theirs)
        base = self._edits_of(ancestor) if ancestor else frozenset()
        their_edits = self._edits_of(theirs)
        return self._store_tree((self._edits_of(ours) | (their_edits - base)) - (base - their_edits))

    def ancestors(self, tip: Commit) -> list[Commit]:
        """Return `tip` and every ancestor, each after a child of its own."""
        found = {tip.sha: tip}
        waiting = [tip]
        while waiting:
            for sha in waiting.pop().parents:
                if sha not in found:
                    found[sha] = self.commits[sha]
                    waiting.append(found[sha])
        return list(found.values())

    def merge_base(self, ours: Commit, theirs: Commit) -> Commit | None:
        """Return the nearest common ancestor of two commits, or None."""
        common = set(self.ancestors(ours)).intersection(self.ancestors(theirs))
        parents = {sha for commit in common for sha in commit.parents}
        return max((commit for commit in common if commit.sha not in parents), key=lambda c: c.at, default=None)

    def set_ref(self, ref: str, commit: Commit | None) -> None:
        """Note that a ref was moved, or with None deleted. Without git, only the world keeps refs."""

    def _edits_of(self, tip: Commit) -> frozenset[Commit]:
        edits: set[Commit] = set()
        commit: Commit | None = tip
        while commit and commit not in self._tree_by_commit:
            edits.add(commit)
            commit = self.commits[commit.parents[0]] if commit.parents else None
        return frozenset(edits.union(self._edits_by_tree[self._tree_by_commit[commit]] if commit else ()))

    def _store_tree(self, edits: frozenset[Commit]) -> str:
        tree = hashlib.sha1(" ".join(sorted(commit.sha for commit in edits)).encode()).hexdigest()
        self._edits_by_tree[tree] = edits
        return tree
