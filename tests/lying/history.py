"""One random history of one stack on the lying cloud, from its create to its delete."""

import dataclasses
import random

from stoker.engine.reconcile.inbox import OBSERVE, SIGNAL
from stoker.engine.runtime.errors import Refused, Unavailable
from stoker.engine.service.requests import Options
from stoker.engine.state.health import findings
from stoker.engine.state.stack import State
from stoker.graph.model.blueprint import Bundle
from stoker.graph.planner.steps import Repair
from stoker.hot.diagnostics import Invalid
from tests.lying.judge import Judge
from tests.lying.liar import LATEST_COMMIT, Liar, Lie, random_lie
from tests.lying.openstack import SERVICE_OF, TASK, OpenStack
from tests.lying.simulation import START
from tests.lying.stacks import INTERVAL, PLAIN, SIZES, Stack

_NOTICED = 2.5 * INTERVAL
"""Stoker must have noticed what it could have seen for this long."""
_HEALED = 1800
_OPTIONS = {"timeout_mins": 10}


class History:
    def __init__(self, simulation, seed):
        self.engine, self.seed, self.random = simulation, seed, random.Random(seed)
        simulation.now, self.lines = START, []
        self.cloud = OpenStack(random.Random(f"cloud {seed}"), lambda: simulation.now)
        self.judge = Judge(self.cloud, self.log)
        self.liar = Liar(self.cloud, self.judge, self.log)
        self.stack, self.ids = Stack.random(self.random), {}
        self._faults, self._said, self._away = {}, None, []
        self._asked_at = self._ended_at = 0.0
        """When the last operation was."""
        simulation.reset(seed, self.liar)

    def log(self, text):
        self.lines.append(f"{self.engine.now - START:7.1f}  {text}")

    def story(self):
        return "\n".join([f"The history with the seed {self.seed}:", *self.lines])

    def run(self):
        """Returns each rule that Stoker has broken, with how."""
        steps = [self.lie] * 7 + [self.fail] * 4 + [self.update, self.signal, self.kill] * 2
        self.log(f"the stack is {self.stack}")
        self._trouble()
        self.up()
        self.wait(300, lambda: not self._operating)
        for step in self.random.choices(steps, k=self.random.randint(3, 8)):
            if not self.judge.broken_rules:
                step()
                self.wait(self.random.choice((0, 1, 10, 35, 35, 70, 110)))
        for ending in (self.recover, self.delete):
            if not self.judge.broken_rules:
                ending()
        return self.judge.broken_rules

    def _trouble(self):
        for step in (self.lie, self.kill):
            if self.random.random() < 0.3:
                step()

    # For a test that chooses its own steps

    def begin(self, **features):
        """Create a stack with one server and these features."""
        self.stack = dataclasses.replace(PLAIN, **features)
        self.up()
        self.wait(600, lambda: not self._operating)
        assert self._is_well, self.story()

    def tell(self, sort, service, seconds, **more):
        self._tell(Lie(sort, service, self.engine.now + seconds, **more))

    def hold_first(self, pattern, seconds):
        self.liar.holds[pattern] = seconds

    def servers(self):
        return tuple(self.cloud.things["servers"])

    # What happens

    def lie(self):
        kinds = [kind for kind, count in self.stack.counts(1).items() if count]
        self._tell(random_lie(self.random, self.cloud, [*kinds, *["servers"] * len(kinds)]))

    def _tell(self, lie):
        about = [self.judge.paths.get(key, key) for key in lie.about]
        self.log(
            f"LIE for {lie.until - self.engine.now:.0f} s: {lie.service}: {lie.sort},"
            f" {lie.chance:.0%} {lie.status or ''} {about or ''}"
        )
        self.liar.tell(lie)
        used = {SERVICE_OF[kind] for kind, count in self.stack.counts(1).items() if count}
        if lie.sort == "away" and lie.service in used:
            self._away.append((self.engine.now, lie))

    def kill(self):
        if self.random.random() < 0.7:
            self.liar.writes_until_kill = self.random.randrange(6)
        elif self.engine.id:
            self.log("Stoker is killed")
            self.engine.restart()

    def update(self):
        self._trouble()
        stack, changes = self.stack.changed(self.random)
        self.log(f"UPDATE {changes}")
        self.up(stack)

    def up(self, stack=None, **options):
        engine, stack = self.engine, stack or self.stack
        bundle, options = Bundle(stack.template, "main.yaml"), Options(**_OPTIONS, **options)
        try:
            if engine.id:
                engine.requests.update(engine.stack, bundle, options)
            else:
                engine.id = engine.requests.create("project", "s", bundle, options).stack.id
        except (Invalid, Refused, Unavailable) as refusal:  # it looks names up in the cloud
            assert self.liar.quiet_since > engine.now, refusal
            self.log(f"refused: {refusal}")
            if engine.id is None:
                engine.now += 30
                self.up()
            return
        self.stack, self._away, self._asked_at = stack, [], engine.now
        self.judge.updating(stack)
        engine.read()

    def signal(self):
        self._trouble()
        size = self.random.choice(SIZES[:3])
        if policy := self.state().current(self.engine.id, f"to{size}"):
            self.log(f"SIGNAL to{size}")
            self.judge.resizing(size)
            self.engine.tell(SIGNAL, policy.id)

    def fail(self):
        """Something really goes wrong."""
        cloud, random = self.cloud, self.random
        cloud.tick()
        paths = {key: path for path, key in self.ids.items()}
        kind = random.choice(["servers"] * 4 + ["members", "recordsets", "security_group_rules"])
        things = [
            each
            for each in cloud.all(kind)
            if (each["id"] in paths or each.get("protocol") == "tcp") and not each.get(TASK)
        ]
        count = len(things) if random.random() < 0.15 else min(1, len(things))
        how = random.choice(list(_FAILURES)) if kind == "servers" else "is deleted"
        for thing in random.sample(things, count):
            self.log(f"REALLY {paths.get(thing['id'], 'a rule')} {how}")
            self.judge.calm = False
            if how == "is deleted":
                cloud.remove(kind, thing)
            elif thing.get("status") == "ACTIVE":
                thing |= _FAILURES[how]

    def recover(self):
        """The lies stop. Stoker must heal all that it may, and a user's repair the rest."""
        self.wait(self.liar.quiet_since - self.engine.now)
        self._be_honest()
        self.wait(700, lambda: not self._operating)
        if self.engine.stack.status == "COMPLETE":
            self.wait(_HEALED, lambda: self._is_well or self._is_rightly_held)
            if not (self._is_well or self._is_rightly_held):
                return self._object_to_state("all converges by itself")
        if not self._is_well:
            self.repair()
        if self._follow_advice():
            self.repair()
        if not self._is_well:
            return self._object_to_state("all converges after a user's repair")
        self.wait(2 * LATEST_COMMIT + 300, lambda: not self._miscounted())
        if wrong := self._miscounted():
            self.judge.object_to("nothing is doubled", str(wrong))
        return None

    def repair(self):
        self.engine.tell(OBSERVE, "")
        self.wait(1)
        self.log("UPDATE --repair")
        self.up(repair=Repair.ALL, after_operation=self.engine.root.operation_id)
        self.wait(_HEALED, lambda: self._is_well or self.engine.stack.status == "FAILED")

    def _follow_advice(self):
        """Nova detaches no volume from a server in ERROR, and Stoker tells the user what to do."""
        if advised := "so delete that first" in self.engine.stack.reason:
            self.log("the user deletes the broken server")
            for server in self.cloud.all("servers", name="lone", status="ERROR"):
                self.cloud.remove("servers", server)
        return advised

    def delete(self, calmly=False):
        """Unless `calmly`, the cloud may lie again, and an update may be under way."""
        if not calmly and self.random.random() < 0.3:
            self.update()
            self.wait(self.random.choice((0, 1, 10)))
        if not calmly:
            self._trouble()
        for _ in range(2):
            if self.engine.stack.deleted_at is None:
                self.log("DELETE")
                self.judge.updating(None)
                self.engine.requests.delete(self.engine.stack)
                self.wait(700, lambda: not self._operating)
                self.wait(self.liar.quiet_since - self.engine.now)
                self._be_honest()
                self._follow_advice()
        self.wait(600, lambda: not self._made())
        if self._made() or self.engine.stack.deleted_at is None:
            self.judge.object_to("nothing is leaked", f"{self._made()} {self.engine.stack.reason}")

    def _be_honest(self):
        self.log("the lies stop")
        self.liar.stop()
        self.wait(self.liar.quiet_since - self.engine.now)
        for server in self.cloud.all("servers"):
            server.pop("_failing", None)

    # What is so

    def wait(self, seconds, until=lambda: False):
        self.engine.run(max(0, seconds), lambda: self._check() or until())

    def _check(self):
        engine, judge, now = self.engine, self.judge, self.engine.now
        self.cloud.tick()
        stack, health = engine.stack, engine.root.health
        if self._said != (said := f"{stack.action}_{stack.status}, {health}"):
            self._ended_at = now if "IN_PROGRESS" in (self._said or "") else self._ended_at
            self._said = said
            self.log(f"Stoker: {said} {stack.reason if stack.status == 'FAILED' else ''}")
        if judge.stack is None:
            return False
        if state := engine.take_state():
            real = [i for i in state.instances.values() if i.current and i.execution.may_exist]
            self.ids = {_path(state, i): i.physical_id for i in real}
            judge.established({_path(state, i): i.physical_id for i in real if _is_whole(i)})
        faults = self.stack.faults(self.cloud, self.ids)
        self._faults = {fault: self._faults.get(fault, now) for fault in faults}
        if health == "converged":
            self._check_converged(now)
        return bool(judge.broken_rules)

    def _check_converged(self, now):
        judge, quiet = self.judge, self.liar.quiet_since
        polled = now > self._ended_at + 1  # an operation polls nothing until it has ended
        for fault, since in self._faults.items():
            if polled and now > max(since, quiet, self._asked_at) + _NOTICED:
                judge.object_to("health tells the truth", f"converged, but {fault}")
        for since, lie in self._away:
            if polled and since + _NOTICED < now < lie.until:
                judge.object_to("health tells the truth", f"converged, but {lie.service} is away")
        if self._size not in judge.sizes:
            judge.object_to("health tells the truth", f"{self._size} members, not {judge.sizes}")
        if not self._faults and now > quiet and self.engine.root.queued_at is None:
            judge.converged(self._size)
            judge.calm = True

    @property
    def _size(self):
        return sum(path.startswith("web.") for path in self.ids)

    @property
    def _operating(self):
        return self.engine.stack.status == "IN_PROGRESS"

    @property
    def _is_well(self):
        return self.engine.root.health == "converged" and not self._faults

    @property
    def _is_rightly_held(self):
        """Only what is really broken, and may not be replaced, is left."""
        if self.engine.root.health not in ("held", "failing"):
            return False
        broken = {fault.split()[0] for fault in self._faults if fault.endswith(" is ERROR")}
        dead = {path for path in broken if self.judge.has_been_mended(self.ids[path])}
        too_many = len(broken - {"lone"}) > self.judge.most_unhealthy(self._size)
        kept = {path for path in dead if path == "lone" or self.stack.member_volumes}
        held = set() if self.stack.replace else kept
        held |= broken - {"lone"} if too_many else set()
        if not (held and all(fault.split()[0] in held for fault in self._faults)):
            return False
        return self.engine.root.health == "held" or self._only_links_fail(held)

    def _only_links_fail(self, held):
        """A dead server cannot join its pool. That is `failing`, which outranks its hold."""
        found = [(each["resource"], each["health"]) for each in findings(self.state())]
        failing = {name.replace("-member_of-pool", "") for name, is_ in found if is_ == "failing"}
        said_held = {name for name, is_ in found if is_ == "held"}
        return bool(failing) and failing <= held & said_held

    def _made(self):
        made = {
            kind: things.keys() - self.cloud.given for kind, things in self.cloud.things.items()
        }
        return {kind: sorted(ids) for kind, ids in made.items() if ids}

    def _miscounted(self):
        made, wanted = self._made(), self.stack.counts(self._size)
        return {k: made.get(k) for k, count in wanted.items() if len(made.get(k, ())) != count}

    def state(self):
        with self.engine.database.reading() as tx:
            return State.load(tx, self.engine.id)

    def _object_to_state(self, rule):
        said = [f"{each['resource']}: {each['reason']}" for each in findings(self.state())]
        if not self.judge.broken_rules:  # which would have ended the waiting
            self.judge.object_to(rule, f"{self._said}, says {said}; in truth {list(self._faults)}")


_FAILURES = {
    "is deleted": {},
    "is stopped": {"status": "SHUTOFF"},
    "crashes": {"status": "ERROR"},
    "dies for good": {"status": "ERROR", "_dead": True},
    "stops answering": {"_failing": True},
    "is painted": {"metadata": {"colour": "pink"}},
}


def _path(state, instance):
    return ".".join(state.path_of(instance))


def _is_whole(instance):
    return instance.physical_id and (instance.action != "CREATE" or instance.status == "COMPLETE")
