"""The secrets that a stack keeps a record of, since a log can outlast the value that it shows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from stoker.graph.model.nodes import Scope
from stoker.hot.scrubber import SHORT, Scrubber, secret_texts
from stoker.instance import Instance
from stoker.store.records import Stack

_MOST_FORMER = 500
_MOST_CHARACTERS = 2 * 2**20


def hidden_values(stack: Stack, scope: Scope) -> list[str]:
    """`Stack.hidden_values`, for a stack that is about to get the parameters of `scope`."""
    names = [name for name, parameter in scope.template.parameters.items() if parameter.hidden]
    stored = [stack.parameters.get(name) for name in names] if stack.parent_id else stack.parameters
    present = dict.fromkeys(secret_texts([scope.parameters[name].value for name in names]))
    former = (text for text in (*stack.hidden_values, *secret_texts(stored)) if text not in present)
    return [*newest(former), *present]


def reported_by(instance: Instance) -> Sequence[str]:
    """The secrets among its attributes that are not made of its properties."""
    is_real = instance.execution.may_exist  # a virtual one's lines are those of a config
    texts = [
        text
        for text in secret_texts(instance.attributes)
        if len(text) >= SHORT and (is_real or "\n" not in text)
    ]
    if not texts:
        return ()
    given = Scrubber()
    given.learn([instance.applied.properties, instance.execution.previous])
    return [text for text in texts if given.scrub(text) == text]


def newest(texts: Iterable[str]) -> list[str]:
    """As many of the last texts as are kept, each once."""
    kept = list(dict.fromkeys(reversed(list(texts))))[:_MOST_FORMER]
    excess = sum(map(len, kept)) - _MOST_CHARACTERS
    while excess > 0 and len(kept) > 1:
        excess -= len(kept.pop())
    return kept[::-1]
