"""A record set or a tree that is renamed would collide with its former self."""

from tests.support.stack import template


def test_record_sets_are_renamed_and_swap_their_names(knot, stack):
    def sets(**named):
        zone = {"name": "example.org", **knot.settings}
        resources = {"zone": {"type": "Stoker::DNS::Zone", "properties": zone}}
        for resource, (name, address) in named.items():
            given = {"zone": {"get_resource": "zone"}, "name": name, "records": [address]}
            resources[resource] = {
                "type": "Stoker::DNS::RecordSet",
                "properties": given | {"type": "A"},
            }
        return template(resources)

    api, www = ("api", "192.0.2.1"), ("www", "192.0.2.2")
    stack.up(sets(a=api, b=www))
    assert stack.plan(sets(c=api, b=www))["a"]["deletes_first"]
    for named in {"c": api, "b": www}, {"c": www, "b": api}:
        stack.up(sets(**named))
        assert (knot.dig("api.example.org"), knot.dig("www.example.org")) == ([api[1]], [www[1]])
    stack.down()
    assert not knot.dig("api.example.org")


def test_a_tree_is_renamed_or_split(etcd, stack):
    def trees(**named):
        where = {"endpoints": [etcd.url], "prefix": "/config"}
        kind = "Stoker::Etcd::Tree"
        return template(
            {name: {"type": kind, "properties": where | {"values": v}} for name, v in named.items()}
        )

    a, b = {"a": 1}, {"b": 2}
    for named in {"old": a | b}, {"new": a | b}, {"part": b, "new": a}, {"part": a | b}:
        stack.up(trees(**named))
        assert etcd.keys() == {"/config/a": "1", "/config/b": "2"} and stack.drift() == {}
