"""Each pair of ends that a relationship may have, on OpenStack."""

from tests.support import ends
from tests.support.stack import resource


def test_each_kind_of_source_is_named_in_designate(engine, cloud):
    zone = resource("OS::Designate::Zone", name=f"{cloud.name}.org.", email="a@example.org")
    named = ends.name_each_kind(engine, zone)
    sets = cloud.list(f"dns zones/{engine.instance('zone').physical_id}/recordsets", type="A")
    assert sorted((each["name"].split(".")[0], *each["records"]) for each in sets) == named


def test_each_kind_of_source_is_named_in_a_zone_elsewhere(engine, cloud, tmp_path_factory):
    ends.check_each_kind_is_named_in_knot(engine, tmp_path_factory.mktemp("knot"))


def test_each_kind_of_source_joins_each_kind_of_pool(engine, cloud):
    ends.check_each_kind_of_member(engine, inverse=False)
