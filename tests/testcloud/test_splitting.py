from tests.support.splitting import rename_move_and_split
from tests.support.stack import template
from tests.testcloud.project import Project
from tests.testcloud.test_keystone import serve, stack_of


def test_a_stack_is_renamed_moved_and_split_and_loses_nothing(server, stack):
    rename_move_and_split(server, stack)


def test_keystones_users_are_in_the_history_and_reach_only_their_own(tmp_path):
    def adopting(network):
        return template({"net": {"type": "OS::Neutron::Net", "adopt": network}})

    def refusal(stack, source):
        return stack.http.post(f"{stack.name}/plan", json={"template": source}).text

    stoker, ours, theirs = serve(tmp_path), Project(), Project()
    try:
        network = ours.do("POST", "network networks", {"network": {"name": "by-hand"}})["id"]
        stack, stranger = stack_of(stoker, ours), stack_of(stoker, theirs)
        assert "there is no OS::Neutron::Net with this id" in refusal(stranger, adopting(network))
        assert stack.plan(adopting(network))["net"]["reason"] == "", "the plan has read it"
        stack.up(adopting(network))
        stack.up(adopting(network) | {"description": "another"})
        assert "a stack of another project manages it" in refusal(stranger, adopting(network))
        reading = {"it": {"type": "Stoker::StackOutputs", "properties": {"stack": stack.id}}}
        assert "there is no stack" in refusal(stranger, template(reading))

        reader = stack_of(stoker, ours, ours.user("reader")).http
        revisions = reader.get(f"{stack.name}/history").json()["revisions"]
        assert len(revisions) == 2 and all(each["user"] for each in revisions)
        assert reader.post(f"{stack.name}/revert", json={}).status_code == 403
        stack.down()
        assert ours.get(f"network networks/{network}") is None
    finally:
        stoker.close()
