"""Several pieces of user data as one MIME message."""

from __future__ import annotations

import email
import re
from collections.abc import Iterator
from email.message import Message
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from pathlib import PurePosixPath
from typing import Any, ClassVar

from stoker.plugin import AllowedValues, Attribute, Context, Problem, Schema, prop
from stoker.providers.core.software.configs import UNGROUPED, StoredConfig

_TOKEN = re.compile(r"[\w.+-]+", re.ASCII)


class Part(Schema):
    config: str = prop("Its text, or the id of a config.")
    filename: str | None = prop("A name for it on the server.")
    type: str = prop(
        "multipart adds each part of a config that is one itself.",
        default="text",
        constraints=[AllowedValues(["text", "multipart"])],
    )
    subtype: str | None = prop("Its MIME subtype, such as x-shellscript.")


class MultipartMime(StoredConfig):
    """Joins scripts and cloud-configs into one piece of user data."""

    class Properties(Schema):
        group: str = prop("The tool that runs it.", default=UNGROUPED, replaces=True)
        parts: list[Part] = prop("The parts, in order.", default=[], replaces=True)

    # The parts come by id, so whether they hold a secret cannot be seen.
    attributes: ClassVar = {"config": Attribute("The message.", "string", secret=True)}

    def check(self, props: Properties) -> Iterator[Problem]:
        for index, part in enumerate(props.parts):
            if part.subtype and not _TOKEN.fullmatch(part.subtype.removeprefix("text/")):
                yield Problem(f"parts.{index}.subtype", "a subtype is one word, as in cloud-config")
            if part.filename and not part.filename.isprintable():
                yield Problem(f"parts.{index}.filename", "a file name must fit on one line")

    def contents(self, ctx: Context, props: Properties) -> dict[str, Any]:
        message = MIMEMultipart()
        for index, part in enumerate(props.parts):
            stored = ctx.stoker.config(part.config)
            text = str(stored["config"] or "") if stored else part.config
            if part.type == "text":
                message.attach(_text_part(text, part.subtype, part.filename))
                continue
            inner = email.message_from_string(text)
            if not inner.is_multipart():
                ctx.stoker.note(f"part {index} is not a multipart message, so it is left out")
                continue
            for piece in inner.walk():
                if not piece.is_multipart():
                    message.attach(piece)
        return {"group": props.group, "config": message.as_string()}


def _text_part(text: str, subtype: str | None, filename: str | None) -> Message:
    if not subtype and filename:  # as in Heat, which means cloud-init has to guess from the text
        stem = PurePosixPath(filename).stem
        subtype = stem if _TOKEN.fullmatch(stem) else None
    part = MIMEText(text, (subtype or "plain").removeprefix("text/"))
    if filename:
        part.add_header("Content-Disposition", "attachment", filename=filename)
    return part
