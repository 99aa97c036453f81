"""A plan's digest: its inputs, the stack's state and what it showed, signed by the server.

The digest carries all of that itself, so making a plan writes nothing, and any server that shares
the database can check it. Inputs appear only as keyed hashes, which tell nothing of a secret.
"""

from __future__ import annotations

import base64
import hmac
import json
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from stoker.engine.runtime.errors import Stale
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.planner.promise import Promise
from stoker.hot.values import reveal

_FORMAT = "p1"
_HASH_BYTES = 12


class Basis(NamedTuple):
    """The stack that a plan was made for. All but the first two are empty for a create."""

    project: str
    name: str
    stack_id: str = ""
    revision_id: str = ""
    last_started_at: float = 0
    """When its last operation began."""


class Digest(NamedTuple):
    basis: Basis
    inputs: Mapping[str, str]
    promise: Promise


class Digests:
    def __init__(self, signing_key: bytes) -> None:
        self._key = hmac.digest(signing_key, b"the digests of plans", "sha256")

    def write(self, basis: Basis, inputs: Mapping[str, Any], promise: Promise) -> str:
        data = json.dumps([basis, self._hashed(basis, inputs), promise.as_data()])
        signed = f"{_FORMAT}.{_text(zlib.compress(data.encode()))}"
        return f"{signed}.{self._signature(signed)}"

    def read(self, text: str) -> Digest:
        """Raises Stale."""
        signed, _, signature = text.rpartition(".")
        if not (text.isascii() and hmac.compare_digest(signature, self._signature(signed))):
            raise Stale("plan_digest is not that of a plan from this server: plan again")
        packed = base64.urlsafe_b64decode(signed.partition(".")[2] + "==")
        basis, inputs, shown = json.loads(zlib.decompress(packed))
        return Digest(Basis(*basis), inputs, Promise.from_data(shown))

    def differing(self, digest: Digest, inputs: Mapping[str, Any]) -> list[str]:
        """The names of the inputs that are not the plan's."""
        now = self._hashed(digest.basis, inputs)
        return [name for name in now if now[name] != digest.inputs.get(name)]

    def _hashed(self, basis: Basis, inputs: Mapping[str, Any]) -> dict[str, str]:
        texts = {n: json.dumps([basis, n, v], sort_keys=True) for n, v in inputs.items()}
        return {name: _text(self._hash(text)[:_HASH_BYTES]) for name, text in texts.items()}

    def _signature(self, signed: str) -> str:
        return _text(self._hash(signed))

    def _hash(self, text: str) -> bytes:
        return hmac.digest(self._key, text.encode(), "sha256")


def inputs_of(blueprint: Blueprint, options: Any) -> dict[str, Any]:
    """A request's inputs, each under the name that a refusal gives it.

    Only the merged environment counts, so a secret may be given again in another way.
    """
    bundle, environment = blueprint.bundle, reveal(blueprint.environment.as_data())
    files = {k: v for k, v in bundle.files.items() if k not in bundle.environment_files}
    return {
        "the template": [bundle.template, files and bundle.template_name],
        "the files": files,
        "the parameters": environment.pop("parameters"),
        "the environment": environment,
        "the operator's environments": bundle.operator,
        "the options": options,
    }


def _text(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
