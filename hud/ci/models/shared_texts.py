"""Stores what many tracebacks have in common once, since one commit can break thousands of tests alike.

A `SharedText` has a `GAP` for each word that differs. The row's own column has a `GAP` and then those words, one on a
line. A row that names no `SharedText` has its whole text in that column, as version 0.1.0 stored it.
"""

import re
from collections.abc import Sequence
from typing import Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.db.models.expressions import Col
from django.db.models.lookups import IContains
from django.db.models.sql.compiler import SQLCompiler
from django.dispatch import receiver

from hud.core.models.repositories import Repository

GAP = "\x1a"
WORD = re.compile(r"\S+")
FILL_GAPS = {
    "sqlite": "HUD_FILL_GAPS(text, {words})",
    "postgresql": f"format(replace(replace(text, '%%', '%%%%'), '{GAP}', '%%s'), "
    "VARIADIC string_to_array({words}, chr(10)))",
}


class SharedText(models.Model):
    """What excerpts or tracebacks have in common. Its id is a hash of the repository and the text."""

    id = models.BigIntegerField(primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="+")
    text = models.TextField()


class PartlySharedTextField(models.TextField):
    """Text that every query sees whole, though part of it may be in the `SharedText` of the row's `shared_text`."""

    def get_col(self, alias: str, output_field: Any = None) -> Col:
        """Return the expression that puts the text together."""
        return _WholeText(alias, self, output_field or self)

    def deconstruct(self) -> tuple[str, str, Sequence[Any], dict[str, Any]]:
        """Describe it as plain text, so that migrations and backups see the column as it is stored."""
        name, _, arguments, options = super().deconstruct()
        return name, "django.db.models.TextField", arguments, options


class _WholeText(Col):
    def stored_columns(self) -> tuple[Col, Col]:
        """Return the columns of the row's own words, and of its shared text's id."""
        shared_text: Any = self.target.model._meta.get_field("shared_text")
        return Col(self.alias, self.target), Col(self.alias, shared_text)

    def as_sql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> tuple[str, Any]:
        own, shared_id = (compiler.compile(column)[0] for column in self.stored_columns())
        filled = FILL_GAPS[connection.vendor].format(words=f"substr({own}, 2)")
        # A row that was loaded and saved again has its whole text, and still the id.
        is_split = f"{shared_id} IS NOT NULL AND substr({own}, 1, 1) = '{GAP}'"
        return (
            f"CASE WHEN {is_split} THEN (SELECT {filled} FROM hud_sharedtext WHERE id = {shared_id}) ELSE {own} END",
            [],
        )


@PartlySharedTextField.register_lookup
class _IndexedIContains(IContains):
    """Looks for a word in the two parts as they are stored, which are indexed. It cannot lie across them."""

    def as_sql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> tuple[str, Any]:
        if not (isinstance(self.lhs, _WholeText) and isinstance(self.rhs, str) and WORD.fullmatch(self.rhs)):
            return super().as_sql(compiler, connection)
        own, shared = self.lhs.stored_columns()
        in_own, own_params = compiler.compile(IContains(own, self.rhs))
        matching = SharedText.objects.filter(text__icontains=self.rhs).values("pk")
        ids, id_params = matching.query.get_compiler(connection=connection).as_sql()
        # PostgreSQL can combine indexes with an array, but not with a subquery.
        among = f"= ANY(ARRAY({ids}))" if connection.vendor == "postgresql" else f"IN ({ids})"
        shared_id = compiler.compile(shared)[0]
        return f"({in_own} OR ({shared_id} IS NOT NULL AND {shared_id} {among}))", [*own_params, *id_params]


def _fill_gaps(shared: str, words: str) -> str:
    first, *pieces = shared.split(GAP)
    return first + "".join(word + piece for word, piece in zip(words.split("\n"), pieces, strict=False))


@receiver(connection_created)
def _define_fill_gaps(connection: BaseDatabaseWrapper, **_: object) -> None:
    if connection.vendor == "sqlite":
        connection.connection.create_function("HUD_FILL_GAPS", 2, _fill_gaps, deterministic=True)
