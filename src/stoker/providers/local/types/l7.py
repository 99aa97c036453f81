"""Octavia's L7Policy and L7Rule on the local cloud."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from stoker.plugin import Context, Failure, Problem
from stoker.providers.local.keeper.haproxy_config import COOKIE_NAME
from stoker.providers.local.model import balancing, views
from stoker.providers.local.model import records as model
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import Edit
from stoker.providers.local.types.balancer import Balanced, check_fit, require_current_keeper
from stoker.providers.schemas import l7 as schema


class L7Policy(Balanced[model.L7Policy, schema.L7Policy.Properties], schema.L7Policy):
    """What a listener does with the requests that match all of the policy's rules."""

    kind = model.L7Policy
    readable = ("name", "description", "admin_state_up", "action", "redirect_url", "position")

    def check(self, props: schema.L7Policy.Properties) -> Iterator[Problem]:
        yield from super().check(props)
        if props.redirect_url and not re.fullmatch(r"https?://[!-~]+", props.redirect_url):
            yield Problem("redirect_url", "it must be an http or https URL, with no spaces")

    def make(self, edit: Edit, props: schema.L7Policy.Properties) -> model.L7Policy:
        require_current_keeper(edit, "an L7 policy")
        listener = edit.existing(model.Listener, props.listener)
        if listener.protocol not in balancing.SPEAKING_HTTP:
            raise Failure(f"an L7 policy needs HTTP, and {listener} is {listener.protocol}")
        return edit.records.add(model.L7Policy(**edit.own(), listener=listener.id))

    def configure(self, edit: Edit, record: model.L7Policy, props: Any, old: Any) -> None:
        record.name, record.details = edit.name(props.name), {"description": props.description}
        record.up, record.action, record.position = (
            props.admin_state_up,
            props.action,
            props.position,
        )
        record.url, record.pool = props.redirect_url or None, None
        if props.redirect_pool:
            pool = edit.existing(model.Pool, props.redirect_pool)
            check_fit(edit.records.need(model.Listener, record.listener), pool)
            record.pool = pool.id

    def describe(self, ctx: Context, records: Records, record: model.L7Policy) -> dict[str, Any]:
        return views.balanced(
            record,
            listener_id=record.listener,
            action=record.action,
            position=record.position,
            redirect_url=record.url,
            redirect_pool_id=record.pool,
            rules=views.ids(balancing.rules_of(records, record)),
        )


class L7Rule(Balanced[model.L7Rule, schema.L7Rule.Properties], schema.L7Rule):
    """One condition of an L7 policy."""

    kind = model.L7Rule
    readable = ("admin_state_up", "type", "compare_type", "invert", "key", "value")

    def check(self, props: schema.L7Rule.Properties) -> Iterator[Problem]:
        yield from super().check(props)
        if props.key and not COOKIE_NAME.fullmatch(props.key):
            message = 'a key may hold only letters, digits, "_", "." and "-"'
            yield Problem("key", message, undeployable=True)
        if not props.value or "\0" in props.value:
            yield Problem("value", "the value must be some text")
        elif props.compare_type == "REGEX":
            try:
                re.compile(props.value)
            except (re.error, RecursionError, OverflowError) as error:
                yield Problem("value", f"it is no regular expression: {error}")

    def make(self, edit: Edit, props: schema.L7Rule.Properties) -> model.L7Rule:
        policy = edit.existing(model.L7Policy, props.l7policy)
        return edit.records.add(model.L7Rule(**edit.own(), policy=policy.id))

    def configure(self, edit: Edit, record: model.L7Rule, props: Any, old: Any) -> None:
        record.up, record.invert = props.admin_state_up, props.invert
        record.type, record.comparison = props.type, props.compare_type
        record.key, record.value = props.key or None, props.value

    def describe(self, ctx: Context, records: Records, record: model.L7Rule) -> dict[str, Any]:
        return views.balanced(
            record,
            type=record.type,
            compare_type=record.comparison,
            invert=record.invert,
            key=record.key,
            value=record.value,
        )
