"""The OpenAPI document of Stoker's own routes. Tests hold the routes and their answers to it."""

from __future__ import annotations

import functools
from importlib.metadata import version
from pathlib import Path
from typing import Any

from stoker.api.calls import Call
from stoker.hot.yaml_reader import read_yaml


def document(call: Call) -> dict[str, Any]:
    return {**_written(), "servers": [{"url": f"{call.origin}/stoker/v1"}]}


@functools.cache
def _written() -> dict[str, Any]:
    written: dict[str, Any] = read_yaml(Path(__file__).with_suffix(".yaml").read_text()).data
    written["info"]["version"] = version("stoker")
    return written
