"""Making a thing that is no resource, such as a backup, at most once, whatever crashes."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable

from stoker.plugin import Context
from stoker.providers.openstack.refusals import Busy, NoAnswer
from stoker.providers.openstack.site import commit

_PROCESS = uuid.uuid4().hex
_DOUBT_SECONDS = 30.0
"""How long a request that was not answered may still take effect."""


def find_or_make(ctx: Context, find: Callable[[], str | None], make: Callable[[], str]) -> str:
    """Its id. The service must list it from before it answers the request that makes it."""
    progress = ctx.progress
    if "sender" not in progress:  # a later process must know that this one may have asked
        progress["sender"] = _PROCESS
        raise commit()
    if found := find():
        return found
    if progress["sender"] != _PROCESS:
        doubt(ctx)
        del progress["unanswered since"]
        progress["sender"] = _PROCESS
        raise commit()
    try:
        return make()
    except (NoAnswer, LookupError, TypeError):
        progress["sender"] = "unanswered"
        raise


def doubt(ctx: Context) -> None:
    """Raise Busy until enough time has passed to believe that an empty search is right."""
    if time.time() < ctx.progress.setdefault("unanswered since", time.time()) + _DOUBT_SECONDS:
        raise Busy("making sure that an interrupted request has made nothing", 2)
