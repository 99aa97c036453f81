"""Which of a request's files and parameters hold secrets, so that a saved plan can omit them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from stoker.graph.planner.planned import Plan
from stoker.hot.diagnostics import Problems
from stoker.hot.scrubber import Scrubber
from stoker.hot.source import Source
from stoker.hot.values import Secret, leaves, map_leaves


class Secrets:
    """When in doubt, an input counts as secret: that only means that it is given again."""

    def __init__(self, plan: Plan) -> None:
        blueprint, marked = plan.blueprint, marked_secrets(plan)
        self._hidden = {each.name for each in blueprint.parameters() if each.hidden}
        self._texts = {text for each in marked for text in _texts(each.value)}
        self._scrubber = Scrubber()
        self._scrubber.learn([Secret(text) for text in self._texts])

    def in_parameter(self, name: str, value: Any) -> bool:
        return name in self._hidden or any(map(self._holds_one, _texts(value)))

    def in_file(self, content: Any) -> bool:
        """A file is also read as YAML, since quoting and indentation change a secret's text."""
        if not (self._hidden or self._texts):
            return False
        data = Source("", content, Problems()).data
        return self._sets_hidden(data) or any(map(self._holds_one, _texts([content, data])))

    def mark(self, value: Any) -> Any:
        def marked(leaf: Any) -> Any:
            return Secret(leaf) if type(leaf) is str and leaf in self._texts else leaf

        return map_leaves(value, marked)

    def _holds_one(self, text: str) -> bool:
        return self._scrubber.scrub(text) != text

    def _sets_hidden(self, data: Any) -> bool:
        """Whether it gives a hidden parameter a value or a default, even one that is overridden."""
        sections = {k.lower(): v for k, v in data.items()} if type(data) is dict else {}
        is_template = any(key.endswith("version") for key in sections)
        for key in ("parameters", "parameter_defaults"):
            for name, body in sections[key].items() if type(sections.get(key)) is dict else ():
                if is_template and type(body) is dict:
                    body = body.get("default", body.get("Default"))
                if name in self._hidden and body not in (None, ""):
                    return True
        return False


def marked_secrets(plan: Plan) -> list[Secret]:
    """The secrets in all that a plan gives its resources and event sinks."""
    values: list[Any] = [node.value for node in plan.root.parameters.values()]
    for wanted in (each.desired for each in plan.resources if each.desired):
        values += [wanted.properties, wanted.parameters, wanted.metadata]
        values += [*wanted.webhooks, *wanted.member_webhooks]
    values.append(plan.blueprint.environment.event_sinks)
    return [leaf for leaf in leaves(values) if type(leaf) is Secret]


def _texts(value: Any) -> Iterator[str]:
    return (leaf for leaf in leaves(value) if type(leaf) is str and leaf.strip())
