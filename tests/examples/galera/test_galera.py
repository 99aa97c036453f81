from tests.support.server import EXAMPLES


def test_the_cluster_reports_three_members_and_then_four(stoker):
    stoker.run("up", "db", EXAMPLES / "galera-cluster/cluster.yaml")
    assert stoker.json("outputs", "db")["cluster_sizes"] == ["3"] * 3
    stoker.run("scale", "db", "members", 4, "--wait")
    assert stoker.json("outputs", "db")["cluster_sizes"] == ["4"] * 4
