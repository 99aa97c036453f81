"""Hooks: those of the environment, which a user clears, and those that Stoker pushes.

A pushed hook is a question, stored on its instance in the same commit as its delivery. It keeps its
id until it is answered, whichever pass or operation is waiting by then.
"""

from __future__ import annotations

import functools
import uuid
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

from stoker.engine.apply.work import Then, Work
from stoker.engine.runtime import clock
from stoker.engine.state.stack import NO_REASON, State
from stoker.graph.evaluation.stored_results import StoredResult
from stoker.hot.values import mask, reveal
from stoker.plugin import Failure
from stoker.status import DELETE, FAILED, INIT, Action
from stoker.store.records import Delivery, Instance

CALLBACK_PATH = "/stoker/v1/hooks"


class Hooked(Protocol):
    @property
    def hooks(self) -> Collection[str]: ...

    @property
    def webhooks(self) -> Sequence[Mapping[str, Any]]: ...


def has(given: Hooked, event: str) -> bool:
    return event in given.hooks or bool(_receivers(given, event))


def pauses(work: Work, instance: Instance, event: str, given: Hooked, then: Then) -> bool:
    """True if the hook is set. `then` is called when it may have been cleared."""
    return is_set(work, instance, event, given, then) or asks(work, instance, event, given, then)


def is_set(work: Work, instance: Instance, event: str, given: Hooked, then: Then) -> bool:
    """`pauses`, for the environment's hooks alone."""
    if event not in given.hooks or instance.cleared.get(event) == work.actor:
        return False
    if (instance.hook, instance.hook_set_by) != (event, work.actor):
        instance.hook, instance.hook_set_by = event, work.actor
        _announce(work, instance, event)
    work.when_idle(instance, then)
    return True


def asks(work: Work, instance: Instance, event: str, given: Hooked, then: Then) -> bool:
    """`pauses`, for pushed hooks alone."""
    receivers = _receivers(given, event)
    if not receivers and event not in instance.asked:
        return False
    withdraw(work.state, instance, event, but=receivers)
    if work.background and instance.failures and instance.retry_at > clock.now():
        work.later(instance.retry_at, then)
        return True
    questions = {url: _ask(work, instance, event, url, hook) for url, hook in receivers.items()}
    for url, hook in receivers.items():
        if refusal := _refusal(work, instance, event, url, hook):
            _fail(work, instance, event, refusal, then)
            return True
    if deadlines := [each["deadline"] for each in questions.values() if each["answer"] is None]:
        once = functools.cache(then)
        work.when_idle(instance, once)
        work.later(min(deadlines), once)
        return True
    if instance.reason.startswith(_subject(event)):
        work.state.assign(instance, reason=NO_REASON, failures=0)
    return False


def withdraw(state: State, instance: Instance, event: str, but: Collection[str] = ()) -> None:
    """Forget the questions about a change that is over, or that is not going to happen."""
    questions = instance.asked.get(event, {})
    for url in [url for url in questions if url not in but]:
        state.batch.deliveries[questions.pop(url)["id"]] = None
        state.save(instance)
    if not questions:
        instance.asked.pop(event, None)


def owe_update(state: State, instance: Instance, given: Hooked) -> None:
    """An update begins. A receiver that has yet to take the create is told of that, afterwards."""
    taken = [each["answer"] == "" for each in instance.asked.get("post-create", {}).values()]
    if instance.owed == "post-create" and given.webhooks and not (taken and all(taken)):
        withdraw(state, instance, "post-create")
    else:
        withdraw(state, instance, "post-update")
        instance.owed = "post-update" if has(given, "post-update") else ""


def settle(state: State, instance: Instance) -> None:
    """A change is over, so the next one asks anew."""
    for event in list(instance.asked):
        withdraw(state, instance, event)
    if instance.owed:
        state.assign(instance, owed="")


def answer(state: State, instance: Instance, hook_id: str, veto: str) -> None:
    """The first answer stands. Raises Failure."""
    for event, questions in instance.asked.items():
        for question in (each for each in questions.values() if each["id"] == hook_id):
            if question["answer"] is None:
                question["answer"], state.batch.deliveries[hook_id] = veto, None
                state.save(instance)
                if all(each["answer"] == "" for each in questions.values()):
                    state.note(instance, f"Hook {event} is cleared")
            return
    raise Failure("this hook is no longer waiting")


def clear(state: State, instance: Instance, event: str) -> None:
    """For a user, who answers in the place of every receiver."""
    if instance.hook == event:
        state.assign(instance, hook="", cleared={**instance.cleared, event: instance.hook_set_by})
        state.note(instance, f"Hook {event} is cleared")
    for question in instance.asked.get(event, {}).values():
        answer(state, instance, question["id"], "")


def _receivers(given: Hooked, event: str) -> dict[str, Mapping[str, Any]]:
    return {hook["url"]: hook for hook in reveal(list(given.webhooks)) if event in hook["events"]}


def _ask(
    work: Work, instance: Instance, event: str, url: str, hook: Mapping[str, Any]
) -> dict[str, Any]:
    """The question to one receiver. A newer operation sends it again, with all of its time."""
    questions = instance.asked.setdefault(event, {})
    question: dict[str, Any] | None = questions.get(url)
    stands = question and question["answer"] == "" and event != "pre-update"  # of another change
    if question and (stands or question["by"] == work.actor):
        return question
    if question is None or question["answer"] is not None:
        if not any(each["answer"] is None for each in questions.values()):
            _announce(work, instance, event)
        question = questions[url] = {"id": str(uuid.uuid4()), "answer": None}
    question |= {"by": work.actor, "deadline": clock.now() + hook["timeout"]}
    work.state.save(instance)
    work.state.batch.deliveries[question["id"]] = Delivery(
        id=question["id"],
        root_id=instance.root_id,
        due=clock.now(),
        url=url,
        secret=hook.get("secret") or "",
        instance_id=instance.id,
        body=_payload(work, instance, event, question["id"]),
        expires=question["deadline"],
    )
    return question


def _payload(work: Work, instance: Instance, event: str, hook_id: str) -> dict[str, Any]:
    state, context = work.state, work.actions.context
    made, runtime = instance.action != INIT, context.runtime
    callback = f"{runtime.public_url}{CALLBACK_PATH}/{instance.id}/{hook_id}"
    return {
        "id": hook_id,
        "hook": event,
        "stack": state.root.name,
        "stack_id": state.root.id,
        "resource": ".".join(state.path_of(instance)),
        "type": instance.type,
        "physical_id": instance.shown_id or None,
        "attributes": mask(StoredResult(instance, state, context.catalog).attribute([]))
        if made
        else {},
        "callback_url": f"{callback}?token={runtime.signal_token(f'hook {hook_id}')}",
    }


def _refusal(work: Work, instance: Instance, event: str, url: str, hook: Mapping[str, Any]) -> str:
    questions = instance.asked[event]
    question = questions[url]
    if question["answer"]:  # asked again, it gets a new id, or it might be taken for a repeat
        withdraw(work.state, instance, event, but=questions.keys() - {url})
        return f"was vetoed: {question['answer']}"
    if question["answer"] is not None or clock.now() < question["deadline"]:
        return ""
    late = f"got no answer in {hook['timeout']:g} s"
    work.state.batch.deliveries[question["id"]] = None
    work.state.save(instance)
    if hook["on_timeout"] == "fail":
        question["by"] = ""
        return late
    question["answer"] = ""
    work.state.note(instance, f"{_subject(event)} {late}, so work goes on")
    return ""


def _fail(work: Work, instance: Instance, event: str, refusal: str, then: Then) -> None:
    """Its status stays, since the next update would replace a resource that had failed."""
    action = _action(event)
    message = work.state.safe(f"{_subject(event)} {refusal}", instance)
    work.state.assign(instance, reason=message)
    work.state.note(instance, message, action, FAILED)
    work.deletion_failed |= action == DELETE
    work.fail(instance, action, message)
    if work.background:
        work.later(instance.retry_at, then)


def _action(event: str) -> Action:
    return Action(event.partition("-")[2].upper())


def _subject(event: str) -> str:
    return f"the hook {event}"


def _announce(work: Work, instance: Instance, event: str) -> None:
    work.progress.touch(instance.stack_id)
    work.state.save(instance)
    work.state.note(instance, f"{_action(event)} paused until Hook {event} is cleared")
