"""User data and deployments, in guests with the real cloud-init and Heat's real agents."""

import base64
import email
import json

import pytest

from tests.support.server import eventually
from tests.support.stack import template
from tests.testcloud.guests import BOOT_SECONDS, Guest, add_image
from tests.testcloud.heat import InHeat
from tests.testcloud.project import admin

pytestmark = pytest.mark.timeout(900)

USUAL = "image: debian, flavor: m1.tiny, networks: [{network: private}]"
RAW = f"""
key: {{type: OS::Nova::KeyPair, properties: {{name: k}}}}
handle: {{type: OS::Heat::WaitConditionHandle}}
wait: {{type: OS::Heat::WaitCondition, properties: {{handle: {{get_resource: handle}}, timeout: 120}}}}
s:
  type: OS::Nova::Server
  properties:
    <<: {{{USUAL}}}
    name: web
    key_name: {{get_resource: key}}
    user_data_format: RAW
    user_data:
      str_replace:
        params: {{SIGNAL: {{get_attr: [handle, curl_cli]}}}}
        template: |
          #cloud-config
          bootcmd: [echo boot >>/srv/boots]
          runcmd:
            - echo once >>/srv/runs
            - ip route show table all | grep -v 'dev lo' >/srv/routes
            - |
              SIGNAL --data-binary "{{\\"status\\": \\"SUCCESS\\", \\"data\\": \\"$(hostname)\\"}}"
"""
SCRIPT = """
s:
  type: OS::Nova::Server
  metadata:
    AWS::CloudFormation::Init: {config: {files: {/srv/from-metadata: {content: written by cfn-init}}}}
  properties:
    <<: {USUAL}
    user_data: |
      #!/bin/bash
      /opt/aws/bin/cfn-init
      echo "é $0 $(umask) $PWD $(id -un)" | tee /srv/said
""".replace("USUAL", USUAL)
FAILING = f"""
s: {{type: OS::Nova::Server, properties: {{{USUAL}, user_data: "#!/bin/sh\\necho no disk >/srv/said\\nexit 3"}}}}
"""
NO_SCRIPT = f"""
s:
  type: OS::Nova::Server
  properties: {{{USUAL}, user_data: "#cloud-config\\nruncmd: [touch /srv/said]\\n"}}
"""
NO_FIRST_LINE = f"""
s: {{type: OS::Nova::Server, properties: {{{USUAL}, user_data: "touch /srv/said\\n"}}}}
"""
PARTS = """
files:
  type: OS::Heat::CloudConfig
  properties:
    cloud_config:
      write_files: [{path: /srv/said, content: "é from cloud-config\\n"}]
      runcmd: [echo runcmd >>/srv/said]
script: {type: OS::Heat::SoftwareConfig, properties: {config: "#!/bin/sh\\necho script >>/srv/said"}}
parts:
  type: OS::Heat::MultipartMime
  properties: {parts: [config: {get_resource: script}, config: {get_resource: files}]}
s:
  type: OS::Nova::Server
  properties: {USUAL, user_data_format: SOFTWARE_CONFIG, user_data: {get_resource: parts}}
config:
  type: OS::Heat::SoftwareConfig
  properties:
    group: script
    inputs: [name: word, {name: list, type: Json}]
    outputs: [name: said]
    config: |
      #!/bin/sh
      printf '%s %s %s' "$deploy_action" "$word" "$list" | tee "$heat_outputs_path.said"
deploy:
  type: OS::Heat::SoftwareDeployment
  properties:
    server: {get_resource: s}
    config: {get_resource: config}
    input_values: {word: "it's é", list: [1, a]}
""".replace("USUAL", USUAL)
BY_HAND = """
s:
  type: OS::Nova::Server
  properties:
    <<: {USUAL}
    user_data_format: SOFTWARE_CONFIG
    user_data: |
      Content-Type: multipart/mixed; boundary="b"
      MIME-Version: 1.0

      --b
      Content-Type: text/x-shellscript

      #!/bin/sh
      echo é ☃ >/srv/said
      --b--
""".replace("USUAL", USUAL)
GROUP = """
group:
  type: OS::Heat::ResourceGroup
  properties:
    count: 1
    resource_def:
      type: OS::Nova::Server
      properties: {USUAL, name: node%index%, user_data_format: SOFTWARE_CONFIG}
config:
  type: OS::Heat::SoftwareConfig
  properties:
    group: script
    inputs: [name: peers]
    config: |
      #!/bin/sh
      echo "$deploy_action $peers" >>/srv/runs
deploy:
  type: OS::Heat::SoftwareDeploymentGroup
  properties:
    servers: {get_attr: [group, refs_map]}
    config: {get_resource: config}
    input_values: {peers: {list_join: [" ", {get_attr: [group, name]}]}}
""".replace("USUAL", USUAL)
AGENT = """
s:
  type: OS::Nova::Server
  properties: {USUAL, user_data_format: SOFTWARE_CONFIG, admin_user: operator1}
config:
  type: OS::Heat::SoftwareConfig
  properties: {group: script, config: "#!/bin/sh\\necho $deploy_server_id >>/srv/runs"}
deploy:
  type: OS::Heat::SoftwareDeployment
  properties: {server: {get_resource: s}, config: {get_resource: config}}
""".replace("USUAL", USUAL)
FOLDER = "/var/lib/heat-cfntools"


@pytest.fixture(autouse=True)
def image(server, project):
    add_image(project, server)


def up(stack, source, ends="COMPLETE"):
    stack.begin(source)
    return stack.wait(ends, BOOT_SECONDS + 60)


def outputs_of(**paths):
    return {name: {"value": {"get_attr": path}} for name, path in paths.items()}


def traces(guest):
    """What user data left on the disk, of all that a template may depend on."""
    files = ["/srv/said", "/srv/from-metadata", f"{FOLDER}/provision-finished"]
    files += [f"{FOLDER}/cfn-userdata", "/var/lib/cloud/data/cfn-userdata"]
    metadata = json.loads(guest.read(f"{FOLDER}/cfn-init-data") or "{}")
    (result,) = json.loads(guest.read("/var/lib/cloud/data/result.json")).values()
    return {path: guest.read(path) for path in files} | {
        "metadata": {k: v for k, v in metadata.items() if k.startswith("AWS")},
        "sudoers": guest.read("/etc/sudoers.d/90-cloud-init-users").splitlines()[-1],
        "failed": bool(result["errors"]),
    }


def test_raw_user_data_signals_a_wait_condition_and_runs_once(server, project, stack):
    source = template(RAW, outputs=outputs_of(data=["wait", "data"], key=["key", "public_key"]))
    said = up(stack, source)
    guest = Guest(project, stack.ids()["s"]).booted()
    assert json.loads(said["data"]) == {"1": "web"}
    assert said["key"].strip() in guest.read("/home/debian/.ssh/authorized_keys")
    assert guest.read("/srv/routes") == ""
    assert "Cloud-init v." in server.run("logs", stack.name, "s").stdout
    server.run("restart", stack.name, "s")
    guest.booted(2)
    assert (guest.read("/srv/boots"), guest.read("/srv/runs")) == ("boot\nboot\n", "once\n")


def test_a_wait_that_times_out_quotes_the_console(project, stack):
    source = template(RAW.replace("SIGNAL --data", "true --data").replace("120", "1"))
    wait = source["resources"].pop("wait")
    up(stack, source)
    Guest(project, stack.ids()["s"]).booted()
    source["resources"]["wait"] = wait
    up(stack, source, "UPDATE_FAILED")
    assert " finished at " in stack.show()["reason"].partition("The log of s ends:")[2]


@pytest.mark.parametrize(
    ("resources", "said", "finished"),
    [
        (SCRIPT, f"é {FOLDER}/cfn-userdata 0022 / root\n", True),
        (FAILING, "no disk\n", False),
        (NO_SCRIPT, None, True),
        (NO_FIRST_LINE, None, True),
        (PARTS, "é from cloud-config\nscript\nruncmd\n", False),
        (BY_HAND, "é ☃\n", False),
    ],
    ids=["script", "failing", "cloud-config", "no-first-line", "parts", "parts-by-hand"],
)
def test_a_guest_ends_up_as_it_does_under_heat(project, stack, resources, said, finished):
    outputs = outputs_of(said=["deploy", "said"]) if resources == PARTS else {}
    source = template(resources, outputs=outputs)
    heat = InHeat(project, "peer", template=source)
    try:
        ours = up(stack, source)
        heat.wait("CREATE_COMPLETE")
        guest, peer = (Guest(project, ids["s"]) for ids in (stack.ids(), dict(heat.resources())))
        assert traces(guest.booted()) == traces(peer.booted())
        assert ours == heat.outputs()
        assert files_in(guest) == files_in(peer)
    finally:
        project.do("DELETE", heat.at)
        heat.wait("DELETE_COMPLETE")
    assert guest.read("/srv/said") == said
    assert (guest.read(f"{FOLDER}/provision-finished") is not None) == finished
    assert "Unhandled" not in guest.read("/var/log/cloud-init.log")
    if resources == SCRIPT:
        assert guest.read("/srv/from-metadata") == "written by cfn-init"
        assert said in guest.read("/var/log/heat-provision.log")
        assert "/cfn-userdata 0022 / root" in guest.console()
    if resources == PARTS:
        assert ours == {"said": """CREATE it's é [1, "a"]"""}


def files_in(guest):
    """The parts that cloudbase-init acts on."""
    sent = admin().get(f"compute servers/{guest.id}")["OS-EXT-SRV-ATTR:user_data"]
    parts = email.message_from_bytes(base64.b64decode(sent)).walk()
    return {part.get_filename() for part in parts if part.get_content_subtype() == "x-cfninitdata"}


def test_a_deployment_runs_again_when_its_group_scales(server, project, stack):
    up(stack, template(GROUP))
    first = Guest(project, stack.ids()["group.0"])
    assert first.read("/srv/runs") == "CREATE node0\n"
    server.run("scale", stack.name, "group", 2, "--wait")
    assert Guest(project, stack.ids()["group.1"]).read("/srv/runs") == "CREATE node0 node1\n"
    server.run("scale", stack.name, "group", 1, "--wait")
    assert first.read("/srv/runs") == "CREATE node0\nUPDATE node0 node1\nUPDATE node0\n"


def test_a_server_from_a_snapshot_polls_as_itself_and_a_reboot_rewrites_nothing(project, stack):
    up(stack, template(AGENT))
    old = Guest(project, stack.ids()["s"]).booted()
    assert "operator1 ALL=" in old.read("/etc/sudoers.d/90-cloud-init-users")
    snapshot = old.act("createImage", {"name": "snapshot"})
    eventually(lambda: project.get(f"image images/{snapshot}")["status"] == "active", 120, pause=1)
    source = template(AGENT.replace("debian", "snapshot"))
    source["resources"]["s"]["properties"]["image_update_policy"] = "REPLACE"
    up(stack, source)
    new = Guest(project, stack.ids()["s"]).booted()
    assert new.read("/srv/runs").split() == [old.id, new.id]
    written = (new.disk / FOLDER[1:] / "cfn-init-data").stat().st_mtime_ns
    new.act("reboot", {"type": "SOFT"})
    new.booted(2)
    assert (new.disk / FOLDER[1:] / "cfn-init-data").stat().st_mtime_ns == written
    project.do("DELETE", f"image images/{snapshot}")


HUP = """
allowed: {type: OS::Heat::AccessPolicy, properties: {AllowedResources: [s]}}
user: {type: AWS::IAM::User, properties: {Policies: [{get_resource: allowed}]}}
key: {type: AWS::IAM::AccessKey, properties: {UserName: {get_resource: user}}}
handle: {type: AWS::CloudFormation::WaitConditionHandle}
wait: {type: AWS::CloudFormation::WaitCondition, properties: {Handle: {get_resource: handle}, Timeout: 120}}
s:
  type: OS::Nova::Server
  metadata:
    AWS::CloudFormation::Init: {config: {files: {/srv/said: {content: first}}}}
  properties:
    <<: {USUAL}
    user_data:
      str_replace:
        params:
          $STACK: {get_param: OS::stack_name}
          $KEY: {get_resource: key}
          $SECRET: {get_attr: [key, SecretAccessKey]}
          $HANDLE: {get_resource: handle}
        template: |
          #!/bin/sh -e
          mkdir -p /etc/cfn
          echo '{"uuid": "s"}' >/var/lib/heat-cfntools/nova_meta.json  # or it would ask for this
          printf 'AWSAccessKeyId=$KEY\\nAWSSecretKey=$SECRET\\n' >/etc/cfn/credentials
          printf '[main]\\nstack=$STACK\\ncredential-file=/etc/cfn/credentials\\n' >/etc/cfn/cfn-hup.conf
          cat >/etc/cfn/hooks.conf <<END
          [reload]
          triggers=post.update
          path=Resources.s.Metadata
          action=cfn-init -s $STACK -r s --access-key $KEY --secret-key $SECRET
          runas=root
          END
          cfn-init
          systemd-run sh -c 'for i in $(seq 100); do cfn-hup -f; sleep 2; done'
          cfn-signal -e 0 -i s -d booted '$HANDLE'
""".replace("USUAL", USUAL)


def test_cfn_signal_is_heard_and_cfn_hup_follows_the_metadata(project, stack):
    outputs = outputs_of(data=["wait", "Data"])
    up(stack, template(HUP, outputs=outputs))
    assert json.loads(stack.send("GET", "/outputs")["outputs"]["data"]) == {"s": "booted"}
    guest = Guest(project, stack.ids()["s"])
    assert guest.read("/srv/said") == "first"
    up(stack, template(HUP.replace("content: first", "content: second"), outputs=outputs))
    eventually(lambda: guest.read("/srv/said") == "second", BOOT_SECONDS, pause=1)
    assert stack.ids()["s"] == guest.id
