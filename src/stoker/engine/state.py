"""A root stack's stored records, held in memory, with what has changed since the last commit."""

from __future__ import annotations

import itertools
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from stoker.engine import rehousing
from stoker.graph.nodes import Target
from stoker.hot.scrubbing import Scrubber
from stoker.hot.values import identical, mask, unwrap
from stoker.store import stacks
from stoker.store.batch import Batch
from stoker.store.records import FAILED, Event, Instance, Stack
from stoker.store.transaction import Transaction

STACK_TYPE = "OS::Heat::Stack"
NO_REASON = "state changed"
_LONGEST_REASON = 4000


class State:
    def __init__(self, root: Stack, nested: Sequence[Stack], instances: Sequence[Instance]) -> None:
        self.root = root
        self.stacks = {stack.id: stack for stack in (*nested, root)}
        self.instances: dict[str, Instance] = {}
        self.scrubber = Scrubber()
        self.batch = Batch()
        self.intervals: set[float] = set()
        """Those at which its resources are looked at."""
        self._notable: set[Instance] = set()
        self._members: dict[str, dict[str, list[Instance]]] = {}
        self._by_reference: dict[str, Instance] = {}
        self._links: dict[str, set[str]] = {}
        self._serial = instances[-1].serial if instances else 0
        for stack in self.stacks.values():
            self.scrubber.learn(stack.parameters)
        for instance in instances:
            self._index(instance)
            self.remember(instance)

    @classmethod
    def load(cls, tx: Transaction, root_id: str) -> State:
        found = stacks.of_root(tx, root_id)
        root = next(stack for stack in found if stack.id == root_id)
        return cls(root, found, stacks.instances_of_root(tx, root_id))

    def replace_root(self, root: Stack) -> None:
        """Take the root's record as a request has written it."""
        self.batch.changed.pop(self.root, None)
        self.root = self.stacks[root.id] = root
        self.scrubber.learn(root.parameters)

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
        """It, and then each nested stack or group that holds it."""
        holder: Instance | None = instance
        while holder is not None:
            yield holder
            stack = self.stacks.get(holder.stack_id)
            holder = self.facade_of(stack) if stack else None

    def troubled(self) -> list[Instance]:
        """All that are acting, paused, failing or adrift, found without a look at the others."""
        self._notable = {i for i in self._notable if i.id in self.instances and _is_notable(i)}
        return list(self._notable)

    def waits(self) -> list[str]:
        """What the stack is waiting for, in words."""
        found = []
        for instance in sorted(self.troubled(), key=lambda instance: instance.serial):
            name = ".".join(self.path_of(instance))
            if instance.paused_at:
                found.append(f"{name} (the hook {instance.paused_at[0]})")
            elif instance.method:
                found.append(
                    name + ("" if instance.reason == NO_REASON else f" ({instance.reason})")
                )
        return found

    def by_reference(self, reference: str) -> Instance | None:
        found = self._by_reference.get(reference)
        return found if found and found.id in self.instances else None

    @property
    def has_links(self) -> bool:
        return bool(self._links)

    def links_of(self, end: Instance) -> list[Instance]:
        known = filter(None, map(self.instances.get, sorted(self._links.get(end.id, ()))))
        return [link for link in known if end.id in link.ends]

    def facade_of(self, stack: Stack) -> Instance | None:
        return self.instances.get(stack.facade_id or "")

    def path_of(self, instance: Instance) -> list[str]:
        return [*self.stacks[instance.stack_id].path, instance.name]

    def add(
        self,
        stack_id: str,
        name: str,
        written_type: str,
        *,
        current: bool = True,
        token: str | None = None,
    ) -> Instance:
        now = time.time()
        self._serial += 1
        instance = Instance(
            id=token or str(uuid.uuid4()),
            current=current,
            root_id=self.root.id,
            stack_id=stack_id,
            name=name,
            serial=self._serial,
            type=written_type,
            created_at=now,
            updated_at=now,
        )
        self._index(instance)
        self.batch.new[instance] = None
        if current:
            self.make_current(instance)
        return instance

    def add_stack(self, stack: Stack) -> None:
        self.stacks[stack.id] = stack
        self.batch.new[stack] = None

    def rehouse(self, stack_id: str, name: str, target: Target) -> None:
        rehousing.rehouse(self, stack_id, name, target)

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
            self._take_note(record)

    def assign(self, record: Instance | Stack, **fields: Any) -> bool:
        """Set fields, and save the record if that changes it."""
        changed = not all(identical(getattr(record, name), v) for name, v in fields.items())
        if changed:
            vars(record).update(fields)
            self.save(record)
        return changed

    def remember(self, instance: Instance) -> None:
        """Take note of an instance's reference and secrets."""
        if type(reference := unwrap(instance.reference)) is str:
            # One may go by the id of a resource that it holds or uses, which comes first.
            known = self.by_reference(reference)
            holds = instance.inner_id and known and known.inner_id is None
            if not (holds or (known and known.id in instance.requires)):
                self._by_reference[reference] = instance
        self.scrubber.learn(instance.attributes)

    def remove(self, instance: Instance) -> None:
        del self.instances[instance.id]
        self._links.pop(instance.id, None)
        for end in instance.ends:
            self._links.get(end, set()).discard(instance.id)
        for questions in instance.asked.values():
            self.batch.deliveries |= {each["id"]: None for each in questions.values()}
        members = self._members[instance.stack_id]
        members[instance.name] = [i for i in members[instance.name] if i is not instance]
        if not members[instance.name]:
            del members[instance.name]
            group = next(itertools.islice(self.lineage(instance), 1, None), None)
            if group and instance.name in group.dismissed:
                self.assign(group, dismissed=[n for n in group.dismissed if n != instance.name])
        self.batch.changed.pop(instance, None)
        if self.batch.new.pop(instance, True):
            self.batch.removed.append(instance.id)

    def move(self, instance: Instance, action: str, status: str, reason: str = "") -> None:
        """Give an instance a new status, with its event."""
        instance.action, instance.status = action, status
        instance.reason = self.safe(reason, instance) if reason else NO_REASON
        instance.updated_at = time.time()
        self.save(instance)
        self._event(instance, action, status, instance.reason)

    def abort(self, instance: Instance, reason: str) -> None:
        """End its action, so that no pass continues it."""
        instance.method, instance.due, instance.acted_by = None, None, ""
        instance.intact = False
        self.move(instance, instance.action, FAILED, f"{instance.action} aborted ({reason})")

    def note(
        self, instance: Instance, text: str, action: str | None = None, status: str | None = None
    ) -> None:
        """An event that changes no status."""
        reason = self.safe(text, instance)
        self._event(instance, action or instance.action, status or instance.status, reason)

    def move_stack(self, stack: Stack, action: str, status: str, reason: str) -> None:
        stack.action, stack.status, stack.reason = action, status, self.safe(reason)
        self.save(stack)
        self.batch.events.append(stack_event(stack))

    def safe(self, text: str, about: Instance | None = None) -> str:
        """Others' text, fit to store in the clear: no secrets, and not too long."""
        if about is not None:
            own = Scrubber()
            own.learn([about.properties, about.previous, about.template_metadata])
            text = own.scrub(text)
        text = self.scrubber.scrub(text)
        if len(text) > _LONGEST_REASON:
            half, left_out = _LONGEST_REASON // 2, len(text) - _LONGEST_REASON
            text = f"{text[:half]} [{left_out:,} characters left out] {text[-half:]}"
        return text.replace("\0", "").encode(errors="replace").decode()

    def _event(self, instance: Instance, action: str, status: str, reason: str) -> None:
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
                time=time.time(),
                properties=mask(instance.properties) if instance.may_exist else None,
            )
        )

    def _take_note(self, instance: Instance) -> None:
        if _is_notable(instance):
            self._notable.add(instance)
        if instance.look_every:
            self.intervals.add(instance.look_every)
        for end in instance.ends:
            self._links.setdefault(end, set()).add(instance.id)

    def _index(self, instance: Instance) -> None:
        self._take_note(instance)
        self.instances[instance.id] = instance
        members = self._members.setdefault(instance.stack_id, {})
        members.setdefault(instance.name, []).append(instance)


def _is_notable(i: Instance) -> bool:
    adrift = i.drift or i.held or i.contested or i.unhealthy
    paused = i.hook or (i.asked and i.paused_at)
    return bool(i.method or paused or adrift or i.failures or i.stuck or i.look_error or i.degraded)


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
        time=time.time(),
    )


def is_own(event: Event) -> bool:
    """Whether it is about its stack, and not about a resource in it."""
    return (event.type, event.shown_id) == (STACK_TYPE, event.stack_id)
