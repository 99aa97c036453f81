"""The names and the text of a user's files. The command line imports this without the rest."""

from __future__ import annotations

import json
from urllib.parse import quote, unquote, urljoin

TEMPLATE_ENDINGS = (".yaml", ".yml", ".template", ".json")


def relative_name(base: str, reference: str) -> str:
    """The name of the file at `reference`, seen from the file named `base`."""
    if "://" in reference:
        return reference
    try:
        return unquote(urljoin(quote(base, safe="/:"), quote(reference)))
    except ValueError:
        return reference


def decode(content: bytes) -> str:
    """A file's text: UTF-8, or UTF-16 or UTF-32 as editors save them. Raises UnicodeError."""
    return content.decode(json.detect_encoding(content))
