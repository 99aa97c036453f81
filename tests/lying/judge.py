"""What Stoker may do to a living thing, from what it has been shown and what its user has asked.

This is the table of repair in docs/convergence.md, written without the engine's code. Where it
cannot be known whether Stoker has taken in an answer, Stoker has the benefit of the doubt.
"""

import math
from dataclasses import dataclass

from tests.lying.openstack import TASK, parsed
from tests.lying.stacks import release_of

_FOUNDATIONS = ("networks", "ports", "loadbalancers", "listeners", "pools")
"""Other things are made afresh when one of these is."""
_EXPENDABLE = ("members", "healthmonitors")


@dataclass
class _Suspect:
    """A thing that has been shown as broken since the stack was last converged."""

    kind: str
    since: float
    lasting: bool = False
    """It has been shown so for the grace period."""
    within_limit: bool = False
    """At some time since, no more than `max_unhealthy` of its group were known to be broken."""
    known: bool = False
    """It was broken when last shown, and nothing kept Stoker from understanding that."""
    mended_at: float | None = None


class Judge:
    def __init__(self, cloud, log):
        self.cloud, self.log, self.stack = cloud, log, None
        self.broken_rules = {}
        self.paths = {}
        """By id, each thing that has been a complete resource. The others hold nothing."""
        self.suspects, self.released = {}, set()
        """The released are those that the user's requests allow to be destroyed."""
        self.sizes, self.may_remove = set(), 0
        """The sizes asked for since the stack was last converged, and how many members may go."""
        self.calm = False
        """All is well, and nothing that Stoker has been shown says otherwise for certain."""

    def object_to(self, rule, text):
        if rule not in self.broken_rules:
            self.log(f"WRONG ({rule}): {text}")
            self.broken_rules[rule] = text

    def updating(self, stack):
        """An update also applies what has been held. `stack` is None for a delete."""
        self.stack, self.calm = stack, False
        self.released |= self.suspects.keys()
        if any(each.kind in _FOUNDATIONS for each in self.suspects.values()):
            self._release_followers()
        if stack:
            self.resizing(stack.size)
        self.established({})

    def resizing(self, size):
        self.calm = False
        self.may_remove += max(self.sizes | {size}) - size
        self.sizes.add(size)

    def established(self, ids):
        self.paths |= {key: path for path, key in ids.items()}
        names = self.stack.resources if self.stack else ()
        for key, path in self.paths.items():
            name, server = path.split(".")[0], self.cloud.things["servers"].get(key)
            wanted = name in names or (name == "web-member_of-pool" and "pool" in names)
            if not wanted or (server and release_of(server) != self.stack.release(name)):
                self.released.add(key)

    def converged(self, size):
        """Stoker says so, and it is true."""
        self.suspects.clear()
        self.sizes, self.may_remove = {size}, 0

    def shown(self, kind, thing, clearly):
        key, now = thing["id"], self.cloud.now()
        status = thing.get("provisioning_status") or thing.get("status") or ""
        self.calm &= status.lower() not in ("error", "shutoff")
        if status.lower() != "error" or thing.get(TASK):
            if key in self.suspects:
                self.suspects[key].known = False
            return
        if kind in ("zones", "recordsets") or thing.get("operating_status") == "ONLINE":
            return  # it is known to be serving
        suspect = self.suspects.setdefault(key, _Suspect(kind, now))
        suspect.known = clearly
        suspect.lasting |= bool(self.stack) and now - suspect.since >= self.stack.grace * 0.85
        if suspect.lasting and not self._too_many(key):
            suspect.within_limit = True
            if self.stack.replace and kind in _FOUNDATIONS:
                self._release_followers()

    def asked(self, method, path, body):
        """Stoker sends a write. Whether it reaches the cloud makes no difference."""
        kind, _, key, rest = parsed(path)
        thing, what = self.cloud.things[kind].get(key), f"{method} {path} {body or ''}"
        if self.calm and (method != "DELETE" or key in self.paths):
            self.object_to("no write on a guess", what)
        if thing is None or thing.get("_leaving") or self.stack is None:
            return
        if kind == "security_group_rules" and thing["port_range_min"] in self.stack.ports:
            self._expect(False, f"{what} closes a port that the template opens")
        elif kind == "members" and (method == "DELETE" or body["member"].get("weight") == 0):
            server = self.cloud.server_at(thing["address"])
            excused = not server or self._may_unlink(server["id"]) or self._may_go(key)
            self._expect(excused, f"{what} takes a server out of its pool")
        elif kind == "ports" and method == "DELETE" and thing["device_id"]:
            self._expect(self._may_go(thing["device_id"]), f"{what} cuts off a living server")
        elif method == "DELETE" and rest:
            excused = self._may_go(key) or (rest[1] in self.paths and self._may_go(rest[1]))
            self._expect(excused, f"{what} takes something from a living server")
        elif method == "DELETE":
            self._deletes(kind, key)
        elif rest == ["action"] and "reboot" in body:
            self._reboots(key)

    def _deletes(self, kind, key):
        path = self.paths.get(key, "")
        if not self._may_go(key) and path.startswith("web.") and self.may_remove:
            self.may_remove -= 1
            self.released.add(key)
        holds_data = kind == "volumes" or self._takes_a_volume(key)
        if not self._may_go(key):
            rule = "no data is lost" if holds_data else "nothing living is destroyed"
            self.object_to(rule, f"{path} ({key}) is deleted: {self.suspects.get(key, 'sound')}")

    def _reboots(self, key):
        suspect, now = self.suspects.get(key), self.cloud.now()
        path = self.paths.get(key)
        if suspect:
            suspect.mended_at = now
        if key in self.released or path is None:
            return
        self._expect(suspect and suspect.lasting, f"{path} is rebooted: {suspect or 'sound'}")
        if suspect and suspect.lasting and not suspect.within_limit:
            self.object_to("max_unhealthy", f"{path} is rebooted with too many broken")
        for other in self._group_of(key) - {key}:
            if self.cloud.things["servers"][other]["status"] == "HARD_REBOOT":
                since = getattr(self.suspects.get(other), "mended_at", None) or -math.inf
                if now - since < 2 and other not in self.released:
                    self.object_to(
                        "one at a time", f"{path} is rebooted beside {self.paths[other]}"
                    )

    def _may_go(self, key):
        if key in self.released or key not in self.paths:
            return True
        suspect = self.suspects.get(key)
        if not (suspect and suspect.within_limit):
            return False
        if suspect.kind == "servers" and suspect.mended_at is None:
            return False
        spare = self._group_of(key) and not self._takes_a_volume(key)
        return bool(spare or suspect.kind in _EXPENDABLE or self.stack.replace)

    def _may_unlink(self, key):
        suspect = self.suspects.get(key)
        return self._may_go(key) or self.may_remove or (suspect and suspect.within_limit)

    def _expect(self, allowed, text):
        if not allowed:
            self.object_to("nothing living is destroyed", text)

    def _release_followers(self):
        self.released |= self.paths.keys() - self.cloud.things["volumes"].keys()

    def _takes_a_volume(self, key):
        return bool(self.cloud.all("volumes", _server=key, _goes_with_server=True))

    def _group_of(self, key):
        servers = self.cloud.things["servers"]
        members = {k for k, path in self.paths.items() if path.startswith("web.") and k in servers}
        return members if key in members else set()

    def _too_many(self, key):
        members = self._group_of(key) - self.released
        broken = sum(each in self.suspects and self.suspects[each].known for each in members)
        return broken > self.most_unhealthy(max(self.sizes))

    def has_been_mended(self, key):
        """Stoker tries that once for as long as it stays broken."""
        return key in self.suspects and self.suspects[key].mended_at is not None

    def most_unhealthy(self, size):
        limit = self.stack.max_unhealthy
        return max(1, size * 40 // 100) if limit == "40%" else limit
