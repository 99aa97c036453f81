"""Hooks of the environment, which a user clears, and webhooks. This writes `Instance.hooks`.

A webhook is a question, stored on its instance in the same commit as its delivery. It keeps its
id until it is answered, whichever pass or operation is waiting by then.
"""

from __future__ import annotations

import functools
import math
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from stoker.engine.apply.work import Then, Work
from stoker.engine.runtime import clock
from stoker.engine.state import blocked
from stoker.engine.state.stack import NO_REASON, State, writer_of
from stoker.graph.evaluation.stored_results import StoredResult
from stoker.graph.model.desired import Desired
from stoker.hot.values import reveal
from stoker.instance import HookState, Instance, Question, Spec
from stoker.plugin import Failure
from stoker.status import DELETE, FAILED, INIT, Action
from stoker.store.records import Delivery

CALLBACK_PATH = "/stoker/v1/hooks"
_write = writer_of(HookState)
Hooked = Desired | Spec


def has(given: Hooked, event: str) -> bool:
    return event in given.hooks or bool(_receivers(given, event))


def pauses(work: Work, instance: Instance, event: str, given: Hooked, then: Then) -> bool:
    """True if the instance must wait at this hook. `then` is called when it may be cleared."""
    return is_set(work, instance, event, given, then) or asks(work, instance, event, given, then)


def is_set(work: Work, instance: Instance, event: str, given: Hooked, then: Then) -> bool:
    """`pauses`, for the environment's hooks alone."""
    if event not in given.hooks or instance.hooks.cleared.get(event) == work.actor:
        return False
    if _write(work.state, instance, waiting=event, set_by=work.actor):
        _announce(work, instance, event)
    work.when_idle(instance, then)
    return True


def asks(work: Work, instance: Instance, event: str, given: Hooked, then: Then) -> bool:
    """`pauses`, for webhooks alone."""
    state, receivers = work.state, _receivers(given, event)
    if not receivers and not _questions(instance, event):
        return False
    withdraw(state, instance, lambda each: each.event == event and each.url not in receivers)
    if work.background and instance.blocked.failures and instance.blocked.retry_at > clock.now():
        work.later(instance.blocked.retry_at, then)
        return True
    for question in [_ask(work, instance, event, hook) for hook in receivers.values()]:
        if refusal := _refusal(state, instance, question, receivers[question.url]):
            _fail(work, instance, event, refusal, then)
            return True
    if unanswered := [each for each in _questions(instance, event) if each.answer is None]:
        once = functools.cache(then)
        work.when_idle(instance, once)
        if deadlines := [each.deadline for each in unanswered if each.deadline]:
            work.later(min(deadlines), once)
        return True
    if instance.hooks.refusal == (event, instance.reason):
        state.assign(instance, reason=NO_REASON)
        blocked.reset_failures(state, instance)
    return False


def withdraw(state: State, instance: Instance, chosen: Callable[[Question], bool]) -> None:
    """Forget the questions about a change that is over, or that is not going to happen."""
    if questions := instance.hooks.questions:
        state.batch.deliveries |= {each.id: None for each in questions if chosen(each)}
        _write(state, instance, questions=tuple(each for each in questions if not chosen(each)))


def owe_create(state: State, instance: Instance, given: Hooked) -> None:
    if has(given, "post-create") or instance.hooks.owed:
        _write(state, instance, owed="post-create" if has(given, "post-create") else "")


def owe_update(state: State, instance: Instance, given: Hooked, *, otherwise: str = "") -> None:
    """An update begins. A receiver that has yet to accept the create is told of that instead."""
    accepted = [each.answer == "" for each in _questions(instance, "post-create")]
    if instance.hooks.owed == "post-create" and given.webhooks and not (accepted and all(accepted)):
        withdraw(state, instance, lambda each: each.event == "post-create")
    else:
        withdraw(state, instance, lambda each: each.event == "post-update")
        _write(state, instance, owed="post-update" if has(given, "post-update") else otherwise)


def cancel_delete(state: State, instance: Instance) -> None:
    """Receivers that were told of its delete are told that it exists after all."""
    if _questions(instance, "pre-delete"):
        withdraw(state, instance, lambda each: each.event in ("pre-delete", "post-create"))
        _write(state, instance, owed="post-create")
        blocked.reset_failures(state, instance)


def settle(state: State, instance: Instance) -> None:
    """A change is over, so the next one asks anew."""
    if instance.hooks.questions or instance.hooks.owed:
        withdraw(state, instance, lambda each: True)
        _write(state, instance, owed="")


def rearm(work: Work, instance: Instance) -> None:
    """All background work has one actor, yet a hook must fire once for each change."""
    if work.background and instance.hooks.cleared:
        _write(work.state, instance, cleared={})


def supersede(state: State, instance: Instance, operation_id: str) -> None:
    """Stop waiting at a hook of the environment that older work has set."""
    if instance.hooks.set_by != operation_id:
        _write(state, instance, waiting="")


def answer(state: State, instance: Instance, hook_id: str, veto: str) -> None:
    """The first answer stands. Raises Failure."""
    question = next((each for each in instance.hooks.questions if each.id == hook_id), None)
    if question is None:
        raise Failure("this hook is no longer waiting")
    if question.answer is None:
        state.batch.deliveries[hook_id] = None
        _put(state, instance, question._replace(answer=veto))
        if all(each.answer == "" for each in _questions(instance, question.event)):
            state.note(instance, f"Hook {question.event} is cleared")


def sent(state: State, instance: Instance, hook_id: str, deadline: float) -> None:
    """A question's time runs from when the outbox first sends it."""
    for question in instance.hooks.questions:
        if question.id == hook_id and question.actor:
            _put(state, instance, question._replace(deadline=deadline))


def clear(state: State, instance: Instance, event: str) -> None:
    """Clear a hook for a user, who answers in the place of every receiver."""
    hooks = instance.hooks
    if hooks.waiting == event:
        _write(state, instance, waiting="", cleared={**hooks.cleared, event: hooks.set_by})
        state.note(instance, f"Hook {event} is cleared")
    for question in _questions(instance, event):
        answer(state, instance, question.id, "")


def _receivers(given: Hooked, event: str) -> dict[str, Mapping[str, Any]]:
    return {hook["url"]: hook for hook in reveal(list(given.webhooks)) if event in hook["events"]}


def _questions(instance: Instance, event: str) -> list[Question]:
    return [each for each in instance.hooks.questions if each.event == event]


def _put(state: State, instance: Instance, question: Question) -> None:
    questions = {(each.event, each.url): each for each in (*instance.hooks.questions, question)}
    _write(state, instance, questions=tuple(questions.values()))


def _ask(work: Work, instance: Instance, event: str, hook: Mapping[str, Any]) -> Question:
    """The question to one receiver. A newer operation sends it again, with all of its time."""
    questions, url = _questions(instance, event), hook["url"]
    question = next((each for each in questions if each.url == url), None)
    stands = question and question.answer == "" and event != "pre-update"  # of another change
    if question and (stands or question.actor == work.actor):
        return question
    if question is None or question.answer is not None:
        if not any(each.answer is None for each in questions):
            _announce(work, instance, event)
        question = Question(str(uuid.uuid4()), event, url)
    question = question._replace(actor=work.actor, deadline=None)
    _put(work.state, instance, question)
    work.state.batch.deliveries[question.id] = Delivery(
        id=question.id,
        root_id=instance.root_id,
        due=clock.now(),
        url=url,
        secret=hook.get("secret") or "",
        instance_id=instance.id,
        body=_payload(work, instance, event, question.id),
        timeout=hook["timeout"],
    )
    return question


def _payload(work: Work, instance: Instance, event: str, hook_id: str) -> dict[str, Any]:
    state, context = work.state, work.actions.context
    made, runtime = instance.action != INIT, context.runtime
    attributes = StoredResult(instance, state, context.catalog).attribute([]) if made else {}
    callback = f"{runtime.public_url}{CALLBACK_PATH}/{instance.id}/{hook_id}"
    return {
        "id": hook_id,
        "hook": event,
        "stack": state.root.name,
        "stack_id": state.root.id,
        "resource": ".".join(state.path_of(instance)),
        "type": instance.type,
        "physical_id": instance.shown_id or None,
        "attributes": state.scrubber.originals.mask(attributes),
        "callback_url": f"{callback}?token={runtime.signal_token(f'hook {hook_id}')}",
    }


def _refusal(state: State, instance: Instance, question: Question, hook: Mapping[str, Any]) -> str:
    if question.answer:  # asked again, it gets a new id, or it might be taken for a repeat
        withdraw(state, instance, lambda each: each.id == question.id)
        return f"was vetoed: {question.answer}"
    if question.answer is not None or clock.now() < (question.deadline or math.inf):
        return ""
    late = f"got no answer in {hook['timeout']:g} s"
    state.batch.deliveries[question.id] = None
    if hook["on_timeout"] == "fail":
        _put(state, instance, question._replace(actor=""))
        return late
    _put(state, instance, question._replace(answer=""))
    state.note(instance, f"the hook {question.event} {late}, so work goes on")
    return ""


def _fail(work: Work, instance: Instance, event: str, refusal: str, then: Then) -> None:
    """Its status stays, since the next update would replace a resource that had failed."""
    action, message = _action(event), work.state.safe(f"the hook {event} {refusal}", instance)
    work.state.assign(instance, reason=message)
    _write(work.state, instance, refusal=(event, message))
    work.state.note(instance, message, action, FAILED)
    work.deletion_failed |= action == DELETE
    work.fail(instance, action, message)
    if work.background:
        work.later(instance.blocked.retry_at, then)


def _action(event: str) -> Action:
    return Action(event.partition("-")[2].upper())


def _announce(work: Work, instance: Instance, event: str) -> None:
    work.progress.touch(instance.stack_id)
    work.state.save(instance)
    work.state.note(instance, f"{_action(event)} paused until Hook {event} is cleared")
