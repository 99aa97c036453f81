"""What a request needs of a cloud before it is accepted: permission, a trust and look-ups."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from stoker.engine.actions import inherited, locations, trusts
from stoker.engine.runtime.errors import Forbidden, OverLimit, Refused, Unavailable
from stoker.engine.runtime.process import Runtime
from stoker.engine.service.options import FromHeat, Options
from stoker.graph.planner.lookups import Ask
from stoker.graph.planner.planned import Plan
from stoker.hot.convergence import DEFAULT
from stoker.hot.diagnostics import Diagnostic, reports
from stoker.plugin import Failure, Retry
from stoker.plugin.catalog import PluginError
from stoker.plugin.cloud import Needs
from stoker.plugin.remote import Credentials, Login, RemoteCloud
from stoker.store import stacks
from stoker.store.records import Stack
from stoker.store.transaction import Transaction


@contextlib.contextmanager
def asking_a_cloud() -> Iterator[None]:
    try:
        yield
    except (Failure, PluginError) as error:
        raise Refused(str(error)) from None
    except Retry as error:
        raise Unavailable(str(error)) from None


@dataclass(frozen=True)
class Access:
    runtime: Runtime
    login: Login | None = None
    """None where the server has one user."""

    def allows(self, rule: str) -> bool:
        return self.login is None or self.runtime.allows(self.login, rule)

    def require(self, rule: str) -> None:
        if not self.allows(rule):
            raise Forbidden(f"You are not authorized to use {rule}.")

    def allows_type(self, name: str) -> bool:
        names = name, f"{name.rpartition('::')[0]}::*"
        return all(self.allows(f"resource_types:{each}") for each in names)

    def require_type(self, name: str) -> None:
        if not self.allows_type(name):
            raise Forbidden(f"You are not authorized to use {name}.")

    def check_plan(self, found: Plan) -> None:
        """Raises Forbidden for a type, and adds a warning for an interval that is too short."""
        self._require_types(found)
        shortest = self.runtime.operator_settings.shortest_interval
        for each in found.resources if shortest else ():
            interval = each.desired.convergence.interval if each.desired else shortest
            if each.node and interval < shortest and interval != DEFAULT.interval:
                message = f'"interval" is {interval:g}, and this server polls every {shortest:g} s'
                warning = Diagnostic(message, each.node.definition.place.key(), None, "warning")
                found.reports += reports([warning], found.scrubber.scrub)
                break

    def _require_types(self, found: Plan) -> None:
        """Anyone may refer to an external resource, since Stoker only reads it."""
        desired = (each.desired for each in found.resources if self.login)
        managed = (each.target for each in desired if each and each.external_id is None)
        for name in dict.fromkeys(each.implementation for each in managed if each.kind):
            self.require_type(name)

    def require_room(self, tx: Transaction, project: str) -> None:
        if (most := self.runtime.most_stacks) is not None:
            tx.lock(f"stacks of {project}")
            if stacks.count_roots(tx, project) >= most:
                raise OverLimit(
                    f"You have reached the maximum stacks per tenant, {most}. Delete one first."
                )

    def place_for_new_stack(self, project: str, options: Options) -> tuple[str, str]:
        """A new stack's cloud, and its project's id there if that differs."""
        name, offered = options.cloud or self.runtime.default_cloud, self.runtime.offered_clouds
        if offered is not None and name not in offered:
            raise Forbidden(f'This server offers no cloud "{name}", only {", ".join(offered)}.')
        if self.login and self.login.project != project and options.heat is None:
            raise Forbidden("A stack is made with a token of its own project.")
        if self.login or (cloud := self._remote(name)) is None:
            return name, ""
        with asking_a_cloud():
            return name, cloud.own_login().project

    @contextlib.contextmanager
    def entrusted(
        self, stack: Stack, name: str, heat: FromHeat | None
    ) -> Iterator[Callable[[Transaction], None]]:
        """Yield a function that stores a new stack's trust, which may be the one that Heat used."""
        trust, stack.owner = self.heats_trust(stack.project, name, heat) if heat else (None, "")
        with contextlib.nullcontext() if trust else self.delegated(stack, name) as own:

            def entrust(tx: Transaction) -> None:
                if own:
                    own(tx)
                elif trust:
                    trusts.keep(tx, stack, name, trust, borrowed=True)
                if heat:
                    inherited.record(tx, stack.id, trust, heat.projects, heat.version)

            yield entrust

    def heats_trust(
        self, project: str, name: str, heat: FromHeat
    ) -> tuple[Credentials | None, str]:
        """Heat's trust and its user's name, or None if the caller can make a new one instead."""
        why, credentials = "Heat has no trust for it", {"trust": heat.trust}
        with asking_a_cloud():
            try:
                cloud = self._remote(name)
                trustor = cloud.acts_as(credentials) if cloud and heat.trust else None
                if trustor and trustor.project == project:
                    return credentials, trustor.user_name
            except Failure as error:
                why = (
                    "Heat's trust for it cannot be used: its user may have left, or the server's "
                    f"user is not Heat's trustee ({error})"
                )
        if self.login and self.login.project == project:
            return None, ""
        raise Refused(f"{why}. Import it with an admin's login in its own project.")

    @contextlib.contextmanager
    def delegated(self, stack: Stack, name: str) -> Iterator[Callable[[Transaction], None]]:
        """Yield a function that stores a new trust. An admin of another project gets none."""
        cloud = self._remote(name)
        if cloud is None or self.login is None or self.login.project != stack.project:
            yield lambda tx: None
            return
        with asking_a_cloud():
            credentials = cloud.delegate(self.login)
        try:
            yield lambda tx: trusts.keep(tx, stack, name, credentials)
        except Exception:
            with self.runtime.database.writing(None) as tx:
                trusts.spend(tx, name, credentials)
            raise

    @contextlib.contextmanager
    def renewed(
        self, stack: Stack, name: str, *, deleting: bool
    ) -> Iterator[Callable[[Transaction], None]]:
        """As `delegated`, but a token that cannot make a lasting trust keeps the stack's."""
        claims = self.login.claims if self.login else {}
        with contextlib.ExitStack() as making:
            entrust = None
            if "OS-TRUST:trust" not in claims:  # a trust made from a trust would end with that
                try:
                    entrust = making.enter_context(self.delegated(stack, name))
                except Refused as refusal:
                    if "application_credential" not in claims or type(refusal) is Unavailable:
                        raise
            if entrust is None:
                self._check_trust(stack, name, deleting)
            yield entrust or (lambda tx: None)

    def _check_trust(self, stack: Stack, name: str, deleting: bool) -> None:
        """Keeping the trust must neither lend this caller an admin's rights nor fail later."""
        with self.runtime.database.reading() as tx:
            credentials = trusts.credentials_of(tx, stack)
        if not (credentials and self.login and (cloud := self._remote(name))):
            return
        hint = "This token cannot make a new one: use a user's own."
        with asking_a_cloud():
            try:
                trustor = cloud.acts_as(credentials)
            except Failure as error:
                raise Failure(f"The stack's trust no longer works ({error}). {hint}") from None
        if trustor and "admin" in trustor.roles - self.login.roles and not deleting:
            raise Forbidden(f"The stack's trust has the role admin, which you lack. {hint}")

    def asker(self, name: str, stack: Stack | None) -> Ask | None:
        """The function that checks names against a cloud, or None if it takes any name."""
        if (cloud := self._remote(name)) is None:
            return None
        cloud, credentials = self._for_stack(cloud, stack)

        @functools.cache
        def ask(constraint: str, value: str, region: str) -> str | None:
            with asking_a_cloud():
                return (cloud.at({"region": region}) if region else cloud).objection(
                    constraint, value, credentials
                )

        return ask

    def needs(self, name: str, stack: Stack) -> Needs:
        """The function that says what a resource takes of a cloud's quotas and addresses."""
        if (remote := self._remote(name)) is None:
            return self.runtime.cloud(name).needs(stack.project, None)
        cloud, credentials = self._for_stack(remote, stack)
        return cloud.needs(stack.project, credentials)

    def _for_stack(
        self, cloud: RemoteCloud, stack: Stack | None
    ) -> tuple[RemoteCloud, Credentials | None]:
        """The cloud at the stack's location, and the credentials to ask it with."""
        credentials = self.login.credentials if self.login else None
        if stack:
            with self.runtime.database.reading() as tx:
                cloud = cloud.at(locations.recorded(tx, stack.root_id) or {})
                if not (self.login and self.login.project == stack.project):
                    credentials = trusts.credentials_of(tx, stack)
        return cloud, credentials

    def _remote(self, name: str) -> RemoteCloud | None:
        with asking_a_cloud():
            cloud = self.runtime.cloud(name)
        return cloud if isinstance(cloud, RemoteCloud) else None
