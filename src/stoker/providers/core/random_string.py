"""Generated passwords and keys."""

from __future__ import annotations

import secrets
import string
from collections.abc import Iterator
from typing import ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Context,
    Failure,
    Problem,
    Range,
    Ready,
    ResourceType,
    Schema,
    prop,
)

_CLASSES = {
    "lettersdigits": string.ascii_letters + string.digits,
    "letters": string.ascii_letters,
    "lowercase": string.ascii_lowercase,
    "uppercase": string.ascii_uppercase,
    "digits": string.digits,
    "hexdigits": string.digits + "ABCDEF",
    "octdigits": string.octdigits,
}
_A_CLASS = [AllowedValues(list(_CLASSES))]
_A_LENGTH = [Range(1, 512)]


class CharacterClass(Schema):
    name: str = prop("The class.", name="class", default="lettersdigits", constraints=_A_CLASS)
    min: int = prop("How many of them, at least.", default=1, constraints=_A_LENGTH)


class CharacterSequence(Schema):
    sequence: str = prop("The characters.")
    min: int = prop("How many of them, at least.", default=1, constraints=_A_LENGTH)


class RandomString(ResourceType):
    """A random secret, kept until a property changes."""

    class Properties(Schema):
        length: int = prop("Its length.", default=32, constraints=_A_LENGTH, replaces=True)
        sequence: str | None = prop(
            "One class to draw from.", constraints=_A_CLASS, status="hidden", replaces=True
        )
        character_classes: list[CharacterClass] = prop(
            "Named classes to draw from.",
            default=[{"class": "lettersdigits", "min": 1}],
            replaces=True,
        )
        character_sequences: list[CharacterSequence] | None = prop(
            "More characters to draw from.", replaces=True, null_is_empty=True
        )
        salt: str | None = prop("Change this to get a new string.", replaces=True)

    attributes: ClassVar = {"value": Attribute("The string.", "string", secret=True)}
    reference = "value"
    virtual = True

    def check(self, props: Properties) -> Iterator[Problem]:
        pools = _pools(props)
        if not pools or not all(characters for characters, _ in pools):
            yield Problem("character_sequences", "there are no characters to draw from")
        if sum(least for _, least in pools) > props.length:
            yield Problem("length", "the length is less than the sum of the minimums")

    def adopt(self, ctx: Context, props: Properties) -> Ready:
        if "value" not in ctx.data:
            raise Failure("the adopt data lacks its value, in resource_data")
        return Ready({"value": ctx.data.pop("value")})

    def create(self, ctx: Context, props: Properties) -> Ready:
        pools = _pools(props)
        drawn = [secrets.choice(characters) for characters, least in pools for _ in range(least)]
        everything = sorted({character for characters, _ in pools for character in characters})
        drawn += [secrets.choice(everything) for _ in range(props.length - len(drawn))]
        secrets.SystemRandom().shuffle(drawn)
        ctx.id = ctx.physical_name
        return Ready({"value": "".join(drawn)})


def _pools(props: RandomString.Properties) -> list[tuple[str, int]]:
    classes = [(_CLASSES[entry.name], entry.min) for entry in props.character_classes]
    if props.sequence:
        classes = [
            *(classes if props.has("character_classes") else ()),
            (_CLASSES[props.sequence], 1),
        ]
    return classes + [(entry.sequence, entry.min) for entry in props.character_sequences or ()]
