"""A root stack's stored records, held in memory, with what has changed since the last commit."""

from __future__ import annotations

import functools
import itertools
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec

from stoker.engine.runtime import clock
from stoker.engine.state import secrets
from stoker.hot.scrubber import Scrubber, StackScrubber, secret_texts
from stoker.hot.values import identical, unwrap
from stoker.instance import PARTS, Instance
from stoker.status import Action, Status
from stoker.store import stacks
from stoker.store.batch import Batch
from stoker.store.records import Event, Stack
from stoker.store.transaction import Transaction

STACK_TYPE = "OS::Heat::Stack"
NO_REASON = "state changed"
_LONGEST_REASON = 4000
_UNCLAIMED_PARTS = dict(PARTS)
P = ParamSpec("P")


class State:
    def __init__(self, root: Stack, nested: Sequence[Stack], instances: Sequence[Instance]) -> None:
        self.root = root
        self.stacks = {stack.id: stack for stack in (*nested, root)}
        self.instances: dict[str, Instance] = {}
        self.scrubber = StackScrubber()
        self._reported: dict[str, Sequence[str]] = {}
        """The original secrets in each instance's attributes."""
        self.batch = Batch()
        self.intervals: set[float] = set()
        """The intervals at which its resources are polled."""
        self._suspects: set[Instance] = set()
        """All that were unconverged when last checked, or have been saved since."""
        self._members: dict[str, dict[str, list[Instance]]] = {}
        self._by_reference: dict[str, str] = {}
        self._snapshot: Snapshot | None = None
        self._changed_since: set[str] = set()
        self._links: dict[str, set[str]] = {}
        self._autoscalers: dict[str, None] = {}
        self._serial = instances[-1].serial if instances else 0
        for stack in self.stacks.values():
            self.learn_parameters(stack)
        self.scrubber.originals.add(root.former_secrets)
        for instance in instances:
            self._index(instance)
            self.remember(instance)

    @classmethod
    def load(cls, tx: Transaction, root_id: str) -> State:
        found = stacks.of_root(tx, root_id)
        root = next(stack for stack in found if stack.id == root_id)
        return cls(root, found, stacks.instances_of_root(tx, root_id))

    def snapshot(self) -> Snapshot:
        """Only the instances that have changed since the last one are copied."""
        copies = dict(self._snapshot.instances) if self._snapshot else {}
        for key in self._changed_since:
            copies.pop(key, None)
            if key in self.instances:
                copy = copies[key] = object.__new__(Instance)
                vars(copy).update(vars(self.instances[key]))
        self._changed_since.clear()
        self._snapshot = Snapshot(self, copies)
        return self._snapshot

    def replace_root(self, root: Stack) -> None:
        """Take the root's record as a request has written it."""
        self.batch.changed.pop(self.root, None)
        unwritten = [text for text in self.root.former_secrets if text not in root.former_secrets]
        self.root = self.stacks[root.id] = root
        self.learn_parameters(root)
        self._keep_masked(unwritten)

    def learn_parameters(self, stack: Stack) -> None:
        """A nested stack's may also be secret because they are made of a secret."""
        self.scrubber.originals.add(stack.hidden_values)
        if stack.parent_id is None:
            self.scrubber.originals.add(secret_texts(stack.parameters))
        else:
            self.scrubber.learn(stack.parameters)

    def _keep_masked(self, former: Sequence[str]) -> None:
        if former and self.root.action != Action.DELETE:
            kept = secrets.newest([*self.root.former_secrets, *former])
            if kept != self.root.former_secrets:
                self.root.former_secrets = kept
                self.save(self.root)

    def members(self, stack_id: str) -> Mapping[str, Sequence[Instance]]:
        return self._members.get(stack_id, {})

    def name(self, stack_id: str) -> str:
        return self.stacks[stack_id].name if stack_id in self.stacks else ""

    def parameters(self, stack_id: str) -> Mapping[str, Any]:
        stack = self.stacks.get(stack_id)
        return stack.parameters if stack else {}

    def outputs(self, stack_id: str) -> Mapping[str, Any]:
        stack = self.stacks.get(stack_id)
        return {name: output["value"] for name, output in stack.outputs.items()} if stack else {}

    def declared(self, stack_id: str) -> Iterable[str]:
        stack = self.stacks.get(stack_id)
        return stack.declared if stack else ()

    def current(self, stack_id: str, name: str) -> Instance | None:
        return next((i for i in self.members(stack_id).get(name, ()) if i.current), None)

    def lineage(self, instance: Instance) -> Iterator[Instance]:
        """The instance, and then each nested stack or group that holds it."""
        holder: Instance | None = instance
        while holder is not None:
            yield holder
            stack = self.stacks.get(holder.stack_id)
            holder = self.facade_of(stack) if stack else None

    def unconverged(self) -> list[Instance]:
        """The instances that are acting, paused, failing or drifted. It reads no others."""
        self._suspects = {
            i for i in self._suspects if i.id in self.instances and _is_unconverged(i)
        }
        return list(self._suspects)

    def by_reference(self, reference: str) -> Instance | None:
        return self.instances.get(self._by_reference.get(reference, ""))

    def autoscalers(self) -> list[Instance]:
        found = map(self.instances.get, self._autoscalers)
        return [each for each in found if each and each.current]

    @property
    def has_links(self) -> bool:
        return bool(self._links)

    def links_of(self, end: Instance) -> list[Instance]:
        known = filter(None, map(self.instances.get, sorted(self._links.get(end.id, ()))))
        return [link for link in known if end.id in link.spec.ends]

    def facade_of(self, stack: Stack) -> Instance | None:
        return self.instances.get(stack.facade_id or "")

    def path_of(self, instance: Instance) -> list[str]:
        return [*self.stacks[instance.stack_id].path, instance.name]

    def add(self, stack_id: str, name: str, written_type: str, **fields: Any) -> Instance:
        """Add an instance, which becomes the current one unless `fields` say otherwise."""
        now = clock.now()
        self._serial += 1
        instance = Instance(
            **{"id": str(uuid.uuid4()), "serial": self._serial, **fields},
            root_id=self.root.id,
            stack_id=stack_id,
            name=name,
            type=written_type,
            created_at=now,
            updated_at=now,
        )
        self._index(instance)
        self.batch.new[instance] = None
        if instance.current:
            self.make_current(instance)
        return instance

    def add_stack(self, parent: Stack, resource: str, **fields: Any) -> Stack:
        """Add the nested stack that this resource of `parent` stands for."""
        stack = Stack(
            root_id=parent.root_id,
            parent_id=parent.id,
            project=parent.project,
            cloud_project=parent.cloud_project,
            path=[*parent.path, resource],
            action=Action.CREATE,
            created_at=clock.now(),
            **fields,
        )
        self.stacks[stack.id] = stack
        self.batch.new[stack] = None
        return stack

    def remove_stack(self, stack: Stack) -> None:
        del self.stacks[stack.id]
        self._keep_masked(stack.hidden_values)

    def relocate(self, instance: Instance, stack_id: str, name: str) -> None:
        members = self._members[instance.stack_id]
        members[instance.name] = [i for i in members[instance.name] if i is not instance]
        if not members[instance.name] and (stack_id, name) != (instance.stack_id, instance.name):
            del members[instance.name]
        instance.stack_id, instance.name = stack_id, name
        self._index(instance)
        self.save(instance)
        self._repath(instance)

    def _repath(self, facade: Instance) -> None:
        if stack := self.stacks.get(facade.inner_id or ""):
            self.assign(stack, parent_id=facade.stack_id, path=self.path_of(facade))
            for inner in itertools.chain.from_iterable(self.members(stack.id).values()):
                self._repath(inner)

    def make_current(self, instance: Instance) -> None:
        for other in self._members[instance.stack_id][instance.name]:
            if other.current != (other is instance):
                other.current = other is instance
                self.save(other)

    def save(self, record: Instance | Stack) -> None:
        if record not in self.batch.new:
            self.batch.changed[record] = None
        if type(record) is Instance:
            self._suspects.add(record)
            self._changed_since.add(record.id)

    def assign(self, record: Instance | Stack, **fields: Any) -> bool:
        """Set fields other than parts, and save the record if that changes it."""
        changed = not all(identical(getattr(record, name), v) for name, v in fields.items())
        if changed:
            vars(record).update(fields)
            self.save(record)
        return changed

    def remember(self, instance: Instance) -> None:
        """Index an instance by its reference, and learn its secrets."""
        if type(reference := unwrap(instance.reference)) is str:
            # One may go by the id of a resource that it holds or uses, which comes first.
            known = self.by_reference(reference)
            holds = instance.inner_id and known and known.inner_id is None
            if not (holds or (known and known.id in instance.spec.requires)):
                self._by_reference[reference] = instance.id
        self.scrubber.learn(instance.attributes)
        before = self._reported.pop(instance.id, ())
        if reported := secrets.reported_by(instance):
            self._reported[instance.id] = reported
            self.scrubber.originals.add(reported)
        if before:
            self._keep_masked(sorted({*before} - {*reported}))

    def remove(self, instance: Instance) -> None:
        self._keep_masked(self._reported.pop(instance.id, ()))
        del self.instances[instance.id]
        self._changed_since.add(instance.id)
        self._links.pop(instance.id, None)
        for end in instance.spec.ends:
            self._links.get(end, set()).discard(instance.id)
        self.batch.deliveries |= {each.id: None for each in instance.hooks.questions}
        members = self._members[instance.stack_id]
        members[instance.name] = [i for i in members[instance.name] if i is not instance]
        if not members[instance.name]:
            del members[instance.name]
        self.batch.changed.pop(instance, None)
        if self.batch.new.pop(instance, True):
            self.batch.removed.append(instance.id)

    def move(self, instance: Instance, action: Action, status: Status, reason: str = "") -> None:
        """Give an instance a new status, with its event."""
        instance.action, instance.status = action, status
        instance.reason = self.safe(reason, instance) if reason else NO_REASON
        instance.updated_at = clock.now()
        self.save(instance)
        self._event(instance, action, status, instance.reason)

    def note(
        self,
        instance: Instance,
        text: str,
        action: Action | None = None,
        status: Status | None = None,
    ) -> None:
        """Record an event that changes no status."""
        reason = self.safe(text, instance)
        self._event(instance, action or instance.action, status or instance.status, reason)

    def move_stack(self, stack: Stack, action: Action, status: Status, reason: str) -> None:
        stack.action, stack.status, stack.reason = action, status, self.safe(reason)
        self.save(stack)
        self.batch.events.append(stack_event(stack))

    def masked(self, text: str, about: Instance | None = None) -> str:
        if about is None:
            return self.scrubber.scrub(text)
        own = Scrubber()
        own.learn([about.applied.properties, about.execution.previous, about.applied.metadata])
        return self.scrubber.scrub(text, own)

    def safe(self, text: str, about: Instance | None = None) -> str:
        """Make text from outside fit to store unencrypted: mask its secrets, and shorten it."""
        text = self.masked(text, about)
        if len(text) > _LONGEST_REASON:
            half, left_out = _LONGEST_REASON // 2, len(text) - _LONGEST_REASON
            text = f"{text[:half]} [{left_out:,} characters left out] {text[-half:]}"
        return text.replace("\0", "").encode(errors="replace").decode()

    def _event(self, instance: Instance, action: Action, status: Status, reason: str) -> None:
        self.batch.events.append(
            Event(
                root_id=instance.root_id,
                stack_id=instance.stack_id,
                name=instance.name,
                type=instance.type,
                shown_id=instance.shown_id,
                action=action,
                status=status,
                reason=reason,
                time=clock.now(),
                properties=self.scrubber.originals.mask(instance.applied.properties)
                if instance.execution.may_exist
                else None,
            )
        )

    def index_spec(self, instance: Instance) -> None:
        if instance.spec.poll_interval:
            self.intervals.add(instance.spec.poll_interval)
        if instance.spec.scales:
            self._autoscalers[instance.id] = None
        for end in instance.spec.ends:
            self._links.setdefault(end, set()).add(instance.id)

    def _index(self, instance: Instance) -> None:
        self._suspects.add(instance)
        self._changed_since.add(instance.id)
        self.index_spec(instance)
        self.instances[instance.id] = instance
        members = self._members.setdefault(instance.stack_id, {})
        members.setdefault(instance.name, []).append(instance)


class Snapshot(State):
    """The instances as they were at one commit, for calls to read while the pass goes on."""

    def __init__(self, state: State, copies: dict[str, Instance]) -> None:
        self.root, self.stacks, self.instances = state.root, dict(state.stacks), copies
        self.scrubber, self.batch = state.scrubber, Batch()
        self._by_reference, self._autoscalers = dict(state._by_reference), dict(state._autoscalers)

    @functools.cached_property
    def _members(self) -> dict[str, dict[str, list[Instance]]]:  # type: ignore[override]
        found: dict[str, dict[str, list[Instance]]] = {}
        for each in sorted(self.instances.values(), key=lambda instance: instance.serial):
            found.setdefault(each.stack_id, {}).setdefault(each.name, []).append(each)
        return found


def _is_unconverged(instance: Instance) -> bool:
    seen, blocked, hooks = instance.observed, instance.blocked, instance.hooks
    drifted = seen.contested or seen.unhealthy or seen.error or seen.degraded or seen.drift
    unsure = seen.pending or seen.mended or seen.failing_at
    paused = hooks.waiting or (hooks.questions and hooks.paused_at)
    failing = blocked.hold or blocked.wait or blocked.failures or blocked.error
    acting = instance.execution.method or instance.execution.unreturned or instance.gate.waiting
    return bool(acting or drifted or unsure or paused or failing)


def writer_of(part: Callable[P, Any]) -> Callable[Concatenate[State, Instance, P], bool]:
    """The function that sets fields of this part and saves the instance, if that changes it.

    It is given out once, so each part has one writer. Other modules call that one's functions.
    """
    name = _UNCLAIMED_PARTS.pop(part, None)
    if name is None:
        raise RuntimeError(f"{part.__name__} has a writer already")

    kind: Any = part
    places = {field: index for index, field in enumerate(kind._fields)}

    def write(state: State, instance: Instance, /, *_: P.args, **fields: P.kwargs) -> bool:
        old = getattr(instance, name)
        values = list(old)  # `_replace` takes twice as long, and every step writes several parts
        for field, value in fields.items():
            values[places[field]] = value
        new = tuple.__new__(kind, values)
        setattr(instance, name, new)
        if changed := bool(new != old):
            state.save(instance)
            if name == "spec":
                state.index_spec(instance)
        return changed

    return write


def stack_event(stack: Stack) -> Event:
    return Event(
        root_id=stack.root_id,
        stack_id=stack.id,
        name=stack.name,
        type=STACK_TYPE,
        shown_id=stack.id,
        action=stack.action,
        status=stack.status,
        reason=stack.reason,
        time=clock.now(),
    )


def is_own(event: Event) -> bool:
    """Whether it is about its stack, and not about a resource in it."""
    return (event.type, event.shown_id) == (STACK_TYPE, event.stack_id)
