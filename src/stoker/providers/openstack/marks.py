"""Finding what a create has made, when its answer was lost."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Iterator

from stoker.plugin import Context, Retry
from stoker.providers.openstack.refusals import Busy, NoAnswer, Refusal

_DOUBT_SECONDS = 12.0
"""How long something may exist, or be in the making, before a listing has it."""

_PROCESS = uuid.uuid4().hex


def mark(ctx: Context) -> str:
    return f"stoker:{ctx.token}"


def marked(ctx: Context, text: str | None, longest: int = 255) -> str:
    return f"{(text or '')[: longest - len(mark(ctx)) - 1]} {mark(ctx)}".lstrip()


def own_name(ctx: Context, longest: int) -> str:
    """Return a name that ends with a part of the token, so that it identifies the thing too."""
    name = ctx.physical_name
    return name if len(name) <= longest else f"{name[:2]}-{name[3 - longest :]}"


def bears_token(ctx: Context, text: str | None) -> bool:
    return bool(text) and str(text).endswith((mark(ctx), ctx.physical_name[-13:]))


def nothing_sent(ctx: Context) -> None:
    """Record that no create was sent. Only this process trusts that: it may crash after sending."""
    ctx.data["unsent"] = _PROCESS
    ctx.progress.pop("doubted", None)


def may_have_sent(ctx: Context) -> bool:
    return ctx.data.get("unsent") not in (_PROCESS, True)


def never_sent(ctx: Context) -> None:
    """The create has ended, so no later process will send anything either."""
    ctx.data["unsent"] = True


@contextlib.contextmanager
def sending(ctx: Context) -> Iterator[None]:
    """Around a create. Unless the service clearly refuses it, the thing may exist afterwards."""
    del ctx.data["unsent"]
    try:
        yield
    except (NoAnswer, LookupError, TypeError):
        raise
    except Exception:
        if not ctx.data.get("unanswered"):  # an earlier, unanswered request may have made it
            nothing_sent(ctx)
        raise


@contextlib.contextmanager
def sending_part(ctx: Context) -> Iterator[None]:
    """For the create of something that the resource holds, such as a server's port."""
    if ctx.id and "part" not in ctx.progress:  # so that a crash in an update leaves a trace
        ctx.progress["part"] = _PROCESS
        raise Busy(seconds=0)
    try:
        yield
    except NoAnswer:
        ctx.data["unanswered"], ctx.progress["part"] = True, "unanswered"
        raise


def may_have_sent_part(ctx: Context) -> bool:
    return bool(ctx.progress.get("part", _PROCESS) != _PROCESS)


def may_be_own_doing(ctx: Context, refusal: Refusal) -> bool:
    """Whether what a create conflicts with may have been made by an earlier, unanswered one."""
    return bool(ctx.data.get("unanswered")) and refusal.status in (400, 403, 409, 413)


def doubt(ctx: Context) -> None:
    """Raise Retry until enough time has passed to believe that an empty search is right."""
    ctx.data["unanswered"] = True
    since = ctx.progress["doubted"] = min(ctx.progress.get("doubted", ctx.elapsed), ctx.elapsed)
    if ctx.elapsed < since + _DOUBT_SECONDS:
        raise Retry("making sure that an interrupted create has made nothing")
