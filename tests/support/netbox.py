"""A stand-in for NetBox 4.7. `make test-netbox` runs the same tests against the real one."""

import ipaddress
import itertools
import json
import threading
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "nbt_abcdefghijkl.for-the-stand-in"
PAGE = 5


class NetBox:
    def __init__(self):
        self.tables = {"prefixes": {}, "ip-addresses": {}, "ip-ranges": {}}
        self.numbers, self.lock = itertools.count(1), threading.Lock()

    def __call__(self, request):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 403, {"detail": "Invalid v2 token"}
        parts = urlsplit(request.path)
        kind, number = [*parts.path.strip("/").split("/"), None][2:4]
        table, base = self.tables[kind], f"http://{request.headers['Host']}/api/ipam/{kind}/"
        with self.lock:
            if request.command == "POST":
                return self.make(table, json.loads(request.body), base)
            if number is None:
                return 200, page(table, dict(parse_qsl(parts.query)), base)
            if request.command == "DELETE":
                return (204, "") if table.pop(int(number), None) else (404, {})
            table[int(number)] |= json.loads(request.body or "{}")
            return 200, table[int(number)]

    def make(self, table, body, base):
        if "address" in body and any(host(each) == host(body) for each in table.values()):
            return 400, {"address": [f"Duplicate IP address found in global table: {host(body)}"]}
        number = next(self.numbers)
        made = {"id": number, "url": f"{base}{number}/", "vrf": None, "dns_name": "", **body}
        table[number] = made
        return 201, made


def host(record):
    return ipaddress.ip_interface(record.get("address") or record["start_address"]).ip


def matches(record, name, value):
    if name == "parent":
        return host(record) in ipaddress.ip_network(value)
    if name == "address":
        return str(host(record)) == value
    return name in ("limit", "offset", "brief", "vrf_id") or str(record.get(name)) == value


def page(table, query, base):
    found = [each for each in table.values() if all(matches(each, *q) for q in query.items())]
    end = int(query.get("offset", 0)) + PAGE
    more = f"{base}?{urlencode(query | {'limit': PAGE, 'offset': end})}"
    results = found[end - PAGE : end]
    return {"count": len(found), "next": more if end < len(found) else None, "results": results}
