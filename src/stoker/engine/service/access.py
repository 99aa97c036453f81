"""What a request needs of a cloud before it is accepted: permission, a trust and look-ups."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from stoker.engine.actions import locations, trusts
from stoker.engine.runtime.errors import Forbidden, Refused, Unavailable
from stoker.engine.runtime.process import Runtime
from stoker.graph.planner.lookups import Ask
from stoker.plugin import Failure, Retry
from stoker.plugin.catalog import PluginError
from stoker.plugin.cloud import Needs
from stoker.plugin.remote import Credentials, Login, RemoteCloud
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

    def place_for_new_stack(self, project: str, asked: str | None) -> tuple[str, str]:
        """A new stack's cloud, and its project's id there if that differs."""
        name, offered = asked or self.runtime.default_cloud, self.runtime.offered_clouds
        if offered is not None and name not in offered:
            raise Forbidden(f'This server offers no cloud "{name}", only {", ".join(offered)}.')
        if self.login and self.login.project != project:
            raise Forbidden("A stack is made with a token of its own project.")
        if self.login or (cloud := self._remote(name)) is None:
            return name, ""
        with asking_a_cloud():
            return name, cloud.own_login().project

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

    def asker(self, name: str, stack: Stack | None) -> Ask | None:
        """The function that checks names against a cloud, or None if it takes any name."""
        if (cloud := self._remote(name)) is None:
            return None
        cloud, credentials = self._for_stack(cloud, stack)

        @functools.cache
        def ask(constraint: str, value: str) -> str | None:
            with asking_a_cloud():
                return cloud.objection(constraint, value, credentials)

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
