"""Writes plain rows into the product's tables: by COPY on PostgreSQL, which is ten times as fast as `bulk_create`."""

from collections import Counter, defaultdict
from typing import Any

import orjson
from django.core.management.color import no_style
from django.db import connection, models

ROWS_PER_WRITE = 20_000
Row = dict[str, Any]


class Tables:
    """Use it inside one transaction, where the order of the tables does not matter to their foreign keys."""

    def __init__(self) -> None:
        self.waiting: defaultdict[type[models.Model], list[Row]] = defaultdict(list)
        self.last_ids: Counter[type[models.Model]] = Counter()

    def add(self, model: type[models.Model], **row: Any) -> Row:
        """Missing columns take their defaults. The row gets its id, and may change until the next is added."""
        if isinstance(model._meta.pk, models.AutoField):
            if model not in self.last_ids:
                self.last_ids[model] = model._default_manager.aggregate(last=models.Max("id"))["last"] or 0
            self.last_ids[model] += 1
            row["id"] = self.last_ids[model]
        if len(self.waiting[model]) >= ROWS_PER_WRITE:
            self._write(model)
        self.waiting[model].append(row)
        return row

    def add_instance(self, instance: models.Model) -> Row:
        values = {field.attname: getattr(instance, field.attname) for field in instance._meta.concrete_fields}
        return self.add(type(instance), **values)

    def finish(self) -> None:
        for model in list(self.waiting):
            self._write(model)
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), list(self.last_ids)):
                cursor.execute(statement)

    def _write(self, model: type[models.Model]) -> None:
        rows = self.waiting.pop(model)
        fields = model._meta.concrete_fields
        if connection.vendor != "postgresql":
            model._default_manager.bulk_create(model(**row) for row in rows)
            return
        defaults = {field.attname: field.get_default() for field in fields}
        as_json = [field.attname for field in fields if isinstance(field, models.JSONField)]
        columns = ", ".join(f'"{field.column}"' for field in fields)
        with connection.cursor() as cursor, cursor.copy(f"COPY {model._meta.db_table} ({columns}) FROM STDIN") as copy:
            for row in rows:
                values = defaults | row
                values |= {name: orjson.dumps(values[name]).decode() for name in as_json if values[name] is not None}
                copy.write_row(list(values.values()))
