import email
import json

import pytest

from stoker.engine.runtime.errors import Refused

WAITING = """
parameters: {timeout: {type: number, default: 60}}
resources:
  handle: {type: OS::Heat::WaitConditionHandle}
  wait:
    type: OS::Heat::WaitCondition
    properties: {handle: {get_resource: handle}, count: 2, timeout: {get_param: timeout}}
outputs: {data: {value: {get_attr: [wait, data]}}}
"""


def test_a_wait_condition_counts_signals_by_their_id(engine):
    engine.begin(WAITING)
    engine.until(lambda: engine.waits())
    with pytest.raises(Refused, match="Metadata format invalid"):
        engine.signal("handle", {"status": "MAYBE"})
    for name in "aab":
        engine.signal("handle", {"id": name, "data": name})
    assert json.loads(engine.wait()["data"]) == {"a": "a", "b": "b"}


def test_a_wait_condition_times_out(engine):
    engine.up(WAITING, timeout=1, ends="CREATE_FAILED")
    assert "0 of 2 received" in engine.stack.reason


def test_removal_policies_take_out_the_members_that_they_name(engine, world):
    text = """
    parameters: {out: {type: json, default: []}}
    resources:
      group:
        type: OS::Heat::ResourceGroup
        properties:
          count: 3
          resource_def: {type: Thing}
          removal_policies: [resource_list: {get_param: out}]
    """
    engine.up(text)
    engine.up(text, out=["0", world.one("1")["id"], "no such"])
    engine.up(text)
    assert world.labels() == ["2", "3", "4"]


def test_batch_create_makes_a_few_at_a_time(engine, world):
    world.faults["create", "1"] = "wait"
    engine.begin("""
    resources:
      group:
        type: OS::Heat::ResourceGroup
        update_policy: {batch_create: {max_batch_size: 2}}
        properties: {count: 5, resource_def: {type: Thing}}
    """)
    engine.until(lambda: world.labels() == ["0"])
    engine.until(lambda: "1" in engine.members("group"))
    assert engine.members("group") == ["0", "1"]
    world.faults.clear()
    engine.wait()
    assert len(world.things) == 5


def test_a_chain_makes_its_members_in_order_and_deletes_them_against_it(engine, world):
    engine.up(
        "resources: {c: {type: OS::Heat::ResourceChain, properties: {resources: [Thing, Disk]}}}"
    )
    engine.down()
    assert [label for _, label in world.take_writes()] == list("0110")


def test_a_multipart_holds_configs_by_their_ids(engine):
    text = engine.up("""
    resources:
      cloud: {type: OS::Heat::CloudConfig, properties: {cloud_config: {runcmd: [ls]}}}
      both:
        type: OS::Heat::MultipartMime
        properties: {parts: [config: {get_resource: cloud}, config: "#!/bin/sh"]}
    outputs: {text: {value: {get_attr: [both, config]}}}
    """)["text"]
    parts = [part.get_payload() for part in email.message_from_string(text).get_payload()]
    assert parts == ["#cloud-config\nruncmd:\n- ls\n", "#!/bin/sh"]


def test_a_stack_from_text_is_updated_in_place(engine, world):
    text = """
    parameters: {word: {type: string}}
    resources:
      inner:
        type: OS::Heat::Stack
        properties:
          parameters: {word: {get_param: word}}
          template: |
            heat_template_version: rocky
            parameters: {word: {type: string}}
            resources: {it: {type: Thing, properties: {value: {get_param: word}}}}
            outputs: {word: {value: {get_attr: [it, value]}}}
    outputs: {all: {value: {get_attr: [inner, outputs]}}}
    """
    text = "\n    heat_template_version: rocky" + text
    for word in ("one", "two"):
        assert engine.up(text, word=word) == {"all": {"word": word}}
    assert world.take_writes() == [("create", "it"), ("update", "it")]
