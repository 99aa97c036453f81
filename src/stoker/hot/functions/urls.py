"""`make_url`: a URL from its parts, each escaped as its place needs."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote, urlencode, urlunsplit

from stoker.hot.functions.base import Function, FunctionError, expect, known_or, pure
from stoker.hot.suggestions import did_you_mean

_TEXT_PARTS = ("scheme", "username", "password", "host", "path", "fragment")
_PARTS = (*_TEXT_PARTS, "port", "query")


def _fits(args: Any) -> bool:
    for key in args if type(args) is dict else ():
        if key not in _PARTS:
            hint = did_you_mean(key, _PARTS)
            raise FunctionError(f'a URL has no part "{key}"', hint=hint, at=(key,))
    return type(args) is dict


def _make_url(args: dict[str, Any]) -> str:
    _fits(expect(dict, args, "the argument"))
    scheme, username, password, host, path, fragment = (
        expect(str, args.get(part, ""), part, part) for part in _TEXT_PARTS
    )
    if ":" in scheme:
        raise FunctionError('the scheme cannot contain ":"', at=("scheme",))
    if host.startswith("[") and host.endswith("]"):
        host = host[1:-1]
    authority = f"[{quote(host, safe=':')}]" if ":" in host else quote(host, safe="")
    if "port" in args:
        port = str(args["port"]).strip()
        if not (port.isdecimal() and len(port) < 10 and 0 < int(port) < 2**16):
            raise FunctionError("the port must be between 1 and 65535", port, at=("port",))
        authority += f":{port}"
    if username or password:
        login = quote(username, safe="") + (f":{quote(password, safe='')}" if password else "")
        authority = f"{login}@{authority}"
    query = urlencode(expect(dict, args.get("query", {}), "query", "query"), safe="/")
    return urlunsplit((scheme, authority, quote(path), query, quote(fragment)))


def _stand_ins(args: Any) -> Any:
    if type(args) is not dict:
        return known_or(args, {})
    return {key: known_or(arg, {"port": 1, "query": {}}.get(key, "")) for key, arg in args.items()}


MAKE_URL = Function(
    pure(_make_url), "{scheme: ..., host: ..., port: ..., path: ...}", _fits, stand_ins=_stand_ins
)
