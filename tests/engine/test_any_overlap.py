"""However operations overlap on a slow service, that ends up holding what the stack says."""

import contextlib
import os
import random
import time

import pytest

from stoker.engine.runtime.errors import Refused
from stoker.engine.service.requests import Options
from tests.support.slow_service import SlowService

RUNS = int(os.environ.get("STOKER_TEST_RUNS", "12"))
VERSION = {"heat_template_version": "rocky"}
PLACES = ("first", "reader", "nested", "group")


class Design:
    """Custom resources: one, one that reads it, one in a nested stack, and a group of them."""

    def __init__(self, dice, url):
        self.dice, self.url, self.things, self.size = dice, url, {}, 2
        self.change(PLACES, fails=False)

    def change(self, places, fails):
        """A new letter gives a thing another id, which may be one that it has had before."""
        dice = self.dice
        for place in places:
            value = "bad" if fails and dice.random() < 0.15 else str(dice.randrange(3))
            self.things[place] = dice.choice("aab"), value
            if dice.random() < 0.2:
                del self.things[place]
        self.size = dice.randint(1, 2)

    def _custom(self, place, suffix=""):
        letter, value = self.things[place]
        given = {"ServiceToken": self.url, "Name": f"{place}-{letter}{suffix}", "Value": value}
        return {"type": "Custom::Thing", "properties": given}

    def begin(self, engine, **options):
        found = {place: self._custom(place) for place in self.things}
        files = {"nested.yaml": VERSION}
        if {"first", "reader"} <= found.keys():
            found["reader"]["properties"]["Value"] = {"get_attr": ["first", "Value"]}
        if "nested" in found:
            files["nested.yaml"] = VERSION | {"resources": {"it": found["nested"]}}
            found["nested"] = {"type": "nested.yaml"}
        if "group" in found:
            given = {"count": self.size, "resource_def": self._custom("group", "%index%")}
            found["group"] = {"type": "OS::Heat::ResourceGroup", "properties": given}
        engine.begin(VERSION | {"resources": found}, files=files, options=Options(**options))

    def holdings(self):
        things = dict(self.things)
        if {"first", "reader"} <= things.keys():
            things["reader"] = things["reader"][0], things["first"][1]
        return {
            f"{place}-{letter}{suffix}": value
            for place, (letter, value) in things.items()
            for suffix in (range(self.size) if place == "group" else [""])
        }


def recorded(engine):
    """What the stack says that the service holds, leaving out creates that have failed."""
    made = (each for each in engine.state.instances.values() if each.type == "Custom::Thing")
    return {each.physical_id: each.attributes["Value"] for each in made if each.attributes}


def overlap(engine, service, dice, design):
    for _ in range(10):
        for _ in range(dice.choice([0, 0, 1, 2, 4])):
            time.sleep(0.03)
            if service.open:
                service.finish(dice.choice(list(service.open.values())))
        time.sleep(dice.choice([0, 0.04, 0.04]))
        event = dice.choice(["update"] * 5 + ["rollback", "rollback", "cancel", "restart"])
        if event == "update":
            design.change(dice.sample(PLACES, dice.randint(1, 3)), fails=True)
            design.begin(engine, rollback=dice.random() < 0.5)
        elif event == "restart":
            service.restart_stoker()
        else:
            with contextlib.suppress(Refused):  # there is nothing to cancel
                engine.requests.cancel(engine.stack, rollback=event == "rollback")


@pytest.mark.parametrize("seed", range(RUNS))
def test_a_slow_service_ends_up_holding_what_the_stack_says(engine, seed):
    dice = random.Random(seed)
    with SlowService(engine) as service:
        design = Design(dice, service.url)
        design.begin(engine)
        if dice.random() < 0.7:
            service.finish_all()
        overlap(engine, service, dice, design)
        if dice.random() < 0.3:
            service.finish_all()
            assert service.holds.keys() == recorded(engine).keys(), service.story()
        if dice.random() < 0.7:
            design.change(PLACES, fails=False)
            design.begin(engine)
            service.finish_all()
            engine.wait("UPDATE_COMPLETE")
            assert service.holds == design.holdings() == recorded(engine), service.story()
        engine.requests.delete(engine.stack)
        service.finish_all()
        engine.wait("DELETE_COMPLETE")
        assert (service.holds, service.overlaps) == ({}, []), service.story()
