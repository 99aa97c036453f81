from stoker.hot.diagnostics import Place, Problems
from stoker.hot.registry import Entry, Registry
from stoker.hot.source import OPERATORS, Source


def test_a_user_cannot_map_what_a_locked_mapping_leads_to():
    place = Place(Source(f"{OPERATORS}site.yaml", "{}", Problems()))
    users = {"Site::Server": Entry("Site::Server", "mine.yaml")}
    operators = {"Server": Entry("Server", "Site::Server", place)}
    for locked, found in (((), "mine.yaml"), (["Server"], "Site::Server")):
        registry = Registry(users, operator_entries=operators, locked=locked)
        assert registry.resolve("Server", "it", ["Site::Server"]).name == found
