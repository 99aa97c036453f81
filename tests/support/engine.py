"""The engine in this process, on a real database, with threads in place of the queue."""

import threading
import time

from stoker.engine.reconcile.inbox import SCALE
from stoker.engine.runtime import clock
from stoker.engine.runtime.process import Runtime
from stoker.engine.service import history
from stoker.engine.service.requests import Options, Requests
from stoker.engine.state import health
from stoker.engine.state.stack import State
from stoker.engine.workers.worker import Worker
from stoker.hot.values import reveal
from stoker.plugin.catalog import Catalog
from stoker.status import Action
from stoker.store import documents, events, stacks
from stoker.store.database import Database
from stoker.store.records import Root, Stack
from tests.hot.rig import blueprint
from tests.support.world import World, types_of


class Threads:
    def __init__(self):
        self.threads, self.unsent = [], threading.local()

    def start(self, run_pass, host):
        self.run_pass = run_pass

    def enqueue(self, tx, root_id, host):
        vars(self.unsent).setdefault("roots", []).append(root_id)

    def wake(self, host):
        """The thread that has queued a pass calls this once it has committed."""
        for root_id in vars(self.unsent).pop("roots", ()):
            thread = threading.Thread(target=self.run_pass, args=[root_id], daemon=True)
            thread.start()
            self.threads.append(thread)

    def purge(self, living):
        pass

    def stop(self):
        while self.threads:
            self.threads.pop().join(20)


class Engine:
    """It has one stack at a time."""

    repair_rate = 1000

    def __init__(self, home, url=None, world=None):
        self.url = url or f"sqlite:///{home}/stoker.db"
        self.home, self.world, self.id = home, world or World(), None
        self.patience, self.added = 30, {}
        self.start()

    def start(self):
        self.database = Database(self.url, self.home / "key")
        self.runtime = Runtime(
            self.database, self.home, "http://127.0.0.1:1", self.home / "signals"
        )
        self.runtime.repair_rate = self.repair_rate
        catalog = self.runtime.catalogs["local"] = Catalog.installed("local")
        catalog._classes.update(types_of(self.world) | self.added)
        self.worker = Worker(self.runtime, self.dispatcher())
        self.requests = Requests(self.worker)
        self.worker.start()

    def dispatcher(self):
        return Threads()

    def stop(self):
        self.worker.stop()
        self.runtime.close()

    def restart(self):
        self.stop()
        self.start()

    def begin(self, *sources, options=Options(), name="s", **more):  # noqa: B008
        bundle = blueprint(*sources, **more).bundle
        if self.id and self.stack.deleted_at is None:
            self.requests.update(self.stack, bundle, options)
        else:
            self.id = self.requests.create("project", name, bundle, options).stack.id

    def up(self, *sources, ends="COMPLETE", **more):
        self.begin(*sources, **more)
        return self.wait(ends)

    def plan(self, *sources, **more):
        found = self.requests.plan_update(self.stack, blueprint(*sources, **more).bundle, Options())
        return {".".join(each.path): each for each in found.changes}

    def revisions(self):
        with self.database.reading() as tx:
            return history.listed(tx, self.stack)

    def history(self):
        return [f"{each.action}_{each.status}" for each in self.revisions()]

    def revert(self, number=None, ends="COMPLETE"):
        """It is held to its plan, which is returned."""
        number, bundle = history.to_revert_to(self.database, self.stack, number)
        found = self.requests.plan_update(self.stack, bundle, Options(reverts_to=number))
        options = Options(reverts_to=number, plan_digest=found.digest)
        self.requests.update(self.stack, bundle, options)
        self.wait(ends)
        return found

    def down(self):
        self.requests.delete(self.stack)
        return self.wait()

    def act(self, action, ends="COMPLETE"):
        self.requests.act(self.stack, Action(action))
        return self.wait(ends)

    def wait(self, ends="COMPLETE"):
        self.until(lambda: self.stack.status != "IN_PROGRESS")
        assert self.status.endswith(ends), f"{self.status}: {self.stack.reason}"
        return self.outputs

    def until(self, question, seconds=None):
        deadline = time.monotonic() + (seconds or self.patience)
        while not (answer := question()):
            story = lambda: "\n".join([self.health, *map(str, self.events()[-40:])])  # noqa: E731
            assert time.monotonic() < deadline, story()
            time.sleep(0.01)
        return answer

    def skip(self, seconds):
        """Move the engine's clock forward, and have the stack notice."""
        clock.set_offset(clock.now() - time.time() + seconds)
        with self.database.writing(self.id) as tx:
            self.worker.wake(tx, self.id)

    def is_idle(self):
        """No pass is running or queued."""
        with self.database.reading() as tx:
            root = tx.get(Root, self.id)
        return not root.in_pass and root.queued_at is None

    def add_types(self, *kinds):
        self.added |= {kind.__name__: kind for kind in kinds}
        self.runtime.catalogs["local"]._classes.update(self.added)

    def becomes(self, word="converged"):
        self.until(lambda: self.health == word)
        return self.outputs

    def look(self, word="converged"):
        self.requests.observe(self.stack)
        return self.becomes(word)

    def signal(self, path, details=None):
        self.requests.signal(self.instance(path), details)

    def scale(self, path, size, *remove, then="converged"):
        self.requests.tell(self.instance(path), SCALE, {"size": size, "remove": list(remove)})
        return then and self.becomes(then)

    @property
    def state(self):
        with self.database.reading() as tx:
            return State.load(tx, self.id)

    @property
    def stack(self):
        with self.database.reading() as tx:
            return tx.get(Stack, self.id)

    @property
    def status(self):
        stack = self.stack
        return f"{stack.action}_{stack.status}"

    @property
    def health(self):
        with self.database.reading() as tx:
            return tx.get(Root, self.id).health

    @property
    def outputs(self):
        return reveal(dict(self.state.outputs(self.id)))

    def waits(self):
        return health.waits(self.state)

    def findings(self):
        return {each["resource"]: each for each in health.findings(self.state)}

    def instances(self):
        state = self.state
        return {".".join(state.path_of(i)): i for i in state.instances.values() if i.current}

    def instance(self, path):
        return self.instances()[path]

    def members(self, path):
        return list(self.state.members(self.instance(path).inner_id))

    def deployments(self):
        with self.database.reading() as tx:
            return [each.body for each in documents.search(tx, "project", "deployment")]

    def events(self, path=None):
        with self.database.reading() as tx:
            paths = {s.id: s.path for s in stacks.of_root(tx, self.id, deleted=True)}
            found = [
                (".".join([*paths[e.stack_id], e.name]), f"{e.action}_{e.status}", e.reason)
                for e in events.search(tx, self.id)
                if e.shown_id != e.stack_id or e.stack_id == self.id
            ]
        return [each for each in found if path in (None, each[0])]
