"""Answers every deployment of an engine's stack, as the agents of its servers would."""

import threading

from stoker.engine.reconcile.inbox import SIGNAL
from stoker.store import documents
from stoker.store.records import Message


class Agent:
    def __init__(self, engine):
        self.engine, self.outputs, self.runs = engine, {"port": "8080\n"}, []
        self._answered, self._stopping = set(), threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._stopping.set()
        self._thread.join()

    def _serve(self):
        while not self._stopping.wait(0.01):
            with self.engine.database.reading() as tx:
                asked = [
                    (each, documents.get(tx, "project", "config", each.body["config_id"]))
                    for each in documents.search(tx, "project", "deployment")
                    if each.body["config_id"] not in self._answered
                ]
            for deployment, config in asked:
                self._run(deployment, {i["name"]: i["value"] for i in config.body["inputs"]})

    def _run(self, deployment, inputs):
        world, run = self.engine.world, deployment.body["config_id"]
        self._answered.add(run)
        if server := world.things.get(inputs["deploy_server_id"]):
            world.writes.append((inputs["deploy_action"], server["label"], server["id"]))
            self.runs.append(inputs)
            server["release"] = inputs.get("release", server.get("release"))
            body = {"deploy_status_code": 0, "deploy_run": run, **self.outputs}
            where = {"root_id": self.engine.id, "instance_id": deployment.id}
            with self.engine.database.writing(None) as tx:
                tx.insert([Message(**where, kind=SIGNAL, body=body)])
                self.engine.worker.wake(tx, self.engine.id)
