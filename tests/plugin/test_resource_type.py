"""What a type does where it defines nothing of its own."""

import pytest

from stoker.plugin import (
    Attribute,
    Change,
    Context,
    Failure,
    Observed,
    Ready,
    RelationshipType,
    ResourceType,
    Schema,
    prop,
)
from stoker.plugin.catalog import deployable
from stoker.plugin.resource import overrides


class Real(ResourceType):
    class Properties(Schema):
        source: str = ""
        zone: str = prop("Where it is.", default="", replaces=True)


class Virtual(Real):
    virtual = True
    attributes = {"zone": Attribute("Where it is."), "kept": Attribute("Adopted.")}  # noqa: RUF012

    def predict(self, props):
        return {"zone": props.zone}


PROPS = Real.Properties.of(zone="a")


def context(**more):
    names = {"name": "web", "stack_name": "shop", "stack_id": "1", "project": "p"}
    return Context(stoker=None, token="0123-4567-89ab-cdef", **names, **more)


@pytest.mark.parametrize("method", ["create", "find", "observe", "delete", "adopt"])
def test_a_real_type_never_succeeds_at_an_action_that_it_lacks(method):
    with pytest.raises(NotImplementedError):
        getattr(Real(), method)(context(), PROPS)


def test_a_virtual_type_needs_only_its_prediction():
    kind = Virtual()
    assert kind.update(context(), PROPS, PROPS) == Ready({"zone": "a"})
    assert (kind.observe(context(), PROPS), kind.delete(context(), PROPS)) == (Observed(), Ready())
    assert kind.adopt(context(data={"kept": 1}), PROPS) == Ready({"kept": 1, "zone": "a"})


def test_a_signal_is_refused_by_name():
    with pytest.raises(Failure, match="web takes no signals"):
        Real().signal(context(), PROPS, {})


def test_a_change_replaces_only_where_the_schema_says_so_or_a_link_moves():
    class Link(RelationshipType, Real):
        pass

    assert Real().change("zone", PROPS, PROPS) is Change.REPLACING
    assert Real().change("source", PROPS, PROPS) is Change.HARMLESS
    assert Link().change("source", PROPS, PROPS) is Change.REPLACING


def test_a_schema_with_no_create_is_not_deployable():
    assert deployable(Virtual()) and not deployable(Real())
    assert overrides(Virtual(), "predict") and not overrides(Real(), "predict")


def test_a_physical_name_holds_the_stack_the_resource_and_a_part_of_the_token():
    assert context().physical_name == "shop-web-0123456789ab"
