"""The service's own log, on stderr: plain lines for a person, or a JSON object a line for a collector.

A request's entry adds `method`, `path`, `route`, `status` and `seconds`. A work item's adds `repository`, `queue`,
`kind`, `key`, `try`, `seconds` and `error`. Start-up messages, such as the sign-in link, are always plain text.
"""

import json
import logging
from datetime import UTC, datetime
from typing import Any

LEVELS = ("debug", "info", "warning", "error")


class JsonFormatter(logging.Formatter):
    """Formats a record as one JSON object, with what the caller gives as `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        """Return the record as one line of JSON."""
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def logging_config(style: str, level: str) -> dict[str, Any]:
    """Return Django's LOGGING setting for a style, `plain` or `json`, and a level.

    Libraries log only warnings whatever the level, since their details can contain signed URLs and tokens.
    """
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {
            "plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"},
            "json": {"()": JsonFormatter},
        },
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": style, "level": level.upper()}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {
            "hud": {"level": level.upper()},
            "django": {"handlers": []},
            "django.request": {"level": "ERROR"},
            "gunicorn.error": {"handlers": [], "propagate": True},
        },
    }
