"""What a resource should be, once all that it reads is known."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stoker.graph.model.target import Target
from stoker.hot.convergence import DEFAULT, Convergence
from stoker.hot.lifecycle import UNSET, Lifecycle
from stoker.hot.template import Template

DELETE, RETAIN, SNAPSHOT = "Delete", "Retain", "Snapshot"


@dataclass(slots=True)
class Desired:
    target: Target
    properties: dict[str, Any] = field(default_factory=dict)
    """Checked, with defaults. A nested template has `parameters` instead."""
    parameters: dict[str, Any] = field(default_factory=dict)
    metadata: Any = field(default_factory=dict)
    update_policy: Any = field(default_factory=dict)
    deletion_policy: str = DELETE
    external_id: Any = None
    adopt: Any = None
    """The id of a thing to take over, in place of making the first one."""
    faulty: bool = False
    """The properties have failed their checks, so the type must be asked no more about them."""
    given: tuple[str, ...] = ()
    """The properties that the template sets."""
    literal: Mapping[str, Any] = field(default_factory=dict)
    """What properties would be if null meant absent and no description were inherited, where that
    differs. The first release read them so."""
    kept_literal: tuple[str, ...] = ()
    """The properties that have those values, because the resource was made from them."""
    template: Template | None = None
    """A nested stack's."""
    region: str = ""
    """A nested stack's, if it names one."""
    convergence: Convergence = DEFAULT
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """The part of `convergence` that the environment gives."""
    lifecycle: Lifecycle = UNSET
    restricted: Collection[str] = ()
    hooks: Collection[str] = ()
    webhooks: Sequence[Mapping[str, Any]] = ()
    member_webhooks: Sequence[Mapping[str, Any]] = ()
    link: Sequence[Any] = ()
    """If it is a link, the ids of its source and its target."""
    pending: frozenset[tuple[Any, ...]] = frozenset()
    """The paths of the values that peers have yet to give."""
    costly: Sequence[str] = ()
    by_operator: bool = False
    """Its properties are in one of the operator's templates."""
    restoring: bool = False
    """It is from the template of a snapshot that is being restored."""
    disk_source: Mapping[str, Any] = field(default_factory=dict)
    """In a restore, the saved disk that it must hold."""
    former: Desired | None = None
    """What it would be if the groups that it reads were not founded yet."""

    @property
    def is_scope(self) -> bool:
        return self.target.is_scope
