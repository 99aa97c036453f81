"""Idle stacks are polled without a pass."""

from stoker.store.records import Root

WATCHED = """
convergence: {interval: 0.1, drift: repair}
resources:
  often: {type: Thing, properties: {value: 1}}
  seldom: {type: Thing, properties: {value: 2}, convergence: {interval: 3600}}
"""


class Looks(dict):
    """The world's faults, which each look asks for."""

    def get(self, key):
        self[key] = self.setdefault(key, 0) + 1

    def of(self, name):
        return self.setdefault(("observe", name), 0)


def test_looks_need_no_pass_until_something_differs(engine, world):
    def epoch():
        with engine.database.reading() as tx:
            return tx.get(Root, engine.id).epoch

    engine.up(WATCHED)
    before, world.faults = epoch(), Looks()
    engine.until(lambda: world.faults.of("often") > 5)
    assert epoch() == before and world.faults.of("seldom") <= 1
    world.one("often")["value"] = "changed"
    engine.until(lambda: world.one("often")["value"] == 1)
    assert epoch() > before
