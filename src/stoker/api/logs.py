"""The server's log, as text or as one JSON object to a line."""

from __future__ import annotations

import datetime
import json
import logging
from typing import Any

from stoker.engine.state.operations import REQUEST_ID

_FIELDS = ("request_id", "stack_id", "method", "path", "status", "seconds")


def configure(form: str, level: str) -> None:
    """Libraries say only what goes wrong: their chatter may hold URLs with tokens."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if form == "json" else _Text())
    logging.basicConfig(handlers=[handler], level="ERROR" if level == "error" else "WARNING")
    logging.getLogger("stoker").setLevel(level.upper())
    logging.captureWarnings(True)


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    found = {"request_id": REQUEST_ID.get()} | {
        name: value for name in _FIELDS if (value := getattr(record, name, None)) is not None
    }
    return {name: value for name, value in found.items() if value is not None}


class _Text(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def formatMessage(self, record: logging.LogRecord) -> str:
        ids = [f" {name}={value}" for name, value in _fields(record).items() if name[-3:] == "_id"]
        return super().formatMessage(record) + "".join(ids)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.datetime.fromtimestamp(record.created, datetime.UTC)
        entry = {
            "time": moment.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **_fields(record),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)
