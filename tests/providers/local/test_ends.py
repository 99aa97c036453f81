"""Each pair of ends that a relationship may have, on the local cloud."""

import pytest

from stoker.plugin.catalog import Catalog
from tests.support import ends


def test_each_kind_of_source_is_named_in_a_zone(engine, tmp_path_factory):
    ends.check_each_kind_is_named_in_knot(engine, tmp_path_factory.mktemp("knot"))


@pytest.mark.parametrize("inverse", [False, True], ids=["member_of", "member"])
def test_each_kind_of_source_joins_each_kind_of_pool(engine, inverse):
    engine.runtime.catalogs["local"] = Catalog.installed("local")  # with the real member_of
    try:
        ends.check_each_kind_of_member(engine, inverse=inverse)
    finally:
        engine.down()
