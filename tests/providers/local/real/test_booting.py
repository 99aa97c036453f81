"""Servers that boot a real Debian, with its own systemd, cloud-init and sshd."""

import json
import subprocess

from tests.support.island import GUEST
from tests.support.server import CHECKOUT, EXAMPLES, eventually, keeper_of

LONE = """
parameters:
  user_data: {type: string, default: "#!/bin/sh\\necho once >>/root/runs"}
  format: {type: string, default: RAW}
convergence: {drift: repair, interval: 1}
resources:
  key: {type: OS::Nova::KeyPair, properties: {name: {get_param: OS::stack_name}, save_private_key: true}}
  server:
    type: OS::Nova::Server
    properties:
      name: lone
      image: Ubuntu 24.04
      flavor: any
      key_name: {get_resource: key}
      metadata: {colour: blue}
      personality: {/etc/motd: "it's $HOME"}
      user_data_format: {get_param: format}
      user_data: {get_param: user_data}
outputs:
  pid: {value: {get_attr: [server, show, pid]}}
  key: {value: {get_attr: [key, private_key]}}
"""

FROM_A_VOLUME = """
parameters:
  word: {type: string, default: first}
resources:
  root: {type: OS::Cinder::Volume, properties: {size: 5, image: debian}}
  data: {type: OS::Cinder::Volume, properties: {size: 1}}
  kept:
    type: OS::Nova::Server
    properties:
      flavor: any
      block_device_mapping_v2:
        - volume_id: {get_resource: root}
        - {volume_id: {get_resource: data}, boot_index: -1, device_name: vdc}
      user_data:
        str_replace:
          template: "#!/bin/sh\\necho WORD | tee -a /root/words >>/mnt/vdc/words"
          params: {WORD: {get_param: word}}
  own:
    type: OS::Nova::Server
    properties:
      flavor: any
      block_device_mapping_v2: [{image: debian, volume_size: 5, delete_on_termination: true}]
"""

DEPLOYED = """
parameters:
  image: {type: string, default: debian}
  word: {type: string, default: "it's $HOME"}
resources:
  server:
    type: OS::Nova::Server
    properties: {image: {get_param: image}, flavor: any, user_data_format: SOFTWARE_CONFIG}
  config:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      inputs: [name: word]
      config: |
        #!/bin/sh
        echo "$deploy_action $word" | tee -a /root/runs
        sed -n 's|^0::.*/||p' /proc/self/cgroup
  deploy:
    type: OS::Heat::SoftwareDeployment
    properties:
      {server: {get_resource: server}, config: {get_resource: config}, input_values: {word: {get_param: word}}}
outputs:
  printed: {value: {get_attr: [deploy, deploy_stdout]}}
"""

# As diskimage-builder's elements lay them out, but below /opt.
ADD_HEATS_AGENTS = r"""
mkdir -p more/opt more/etc/systemd/system && cd more
cp -r "$AGENTS/python" opt && hooks=$AGENTS/hooks
mkdir -p var/lib/heat-config/hooks opt/bin opt/refresh/configure.d opt/templates
cp -r $hooks/heat-config/os-apply-config/var opt/templates
install $hooks/heat-config/os-refresh-config/configure.d/* opt/refresh/configure.d
install $hooks/heat-config-script/install.d/hook-script.py var/lib/heat-config/hooks/script
install $hooks/heat-config/bin/heat-config-notify opt/python/bin/os-* opt/python/bin/dib-* opt/bin
sed -i '1s|^#!.*python.*|#!/usr/bin/python3|' opt/bin/* opt/refresh/*/* var/lib/heat-*/hooks/*
cat >etc/systemd/system/os-collect-config.service <<END
[Unit]
After=cloud-config.service
[Service]
Environment=PATH=/opt/bin:/usr/bin:/usr/sbin PYTHONPATH=/opt/python
Environment=OS_REFRESH_CONFIG_BASE_DIR=/opt/refresh OS_CONFIG_APPLIER_TEMPLATES=/opt/templates
ExecStartPre=grep -qx "collectors = request" /etc/os-collect-config.conf
ExecStart=/opt/bin/os-collect-config
END
cp "$GUEST/debian.tar" ../agents.tar
tar --append -f ../agents.tar --owner=0 --group=0 ./*
"""


def reasons(island, stack="s"):
    return "\n".join(event["reason"] for event in island.json("events", stack))


def pid(island):
    return island.json("outputs", "s")["pid"]


def test_the_example_goes_from_nothing_to_a_page(either):
    assert [each for each in either.json("doctor") if not each["met"]] == []
    said = either.run("up", "s", either.shown(EXAMPLES / "real-server/nginx.yaml")).stderr
    assert "warning" not in said
    assert either.fetch(either.json("outputs", "s")["url"]) == "Hello from web"
    either.booted("s", "server")
    running = either.run(
        "ssh", "s", "server", "--", "whoami; sudo systemctl is-system-running --wait"
    )
    assert running.stdout == "debian\nrunning\n"
    assert either.json("drift", "s") == {"health": "converged", "resources": []}
    assert 'in use by the server "web"' in either.run("image", "remove", "debian", status=1).stderr


def test_its_disk_outlives_a_restart_a_reboot_a_power_cut_and_the_keeper(either):
    either.run("up", "s", either.write("t.yaml", LONE))
    either.booted("s", "server")
    before = either.ids("s", "OS::Nova::Server")
    either.inside("s", "server", "echo kept >/home/debian/file; chown debian /home/debian/file")

    either.inside("s", "server", "systemd-run -qr -p 'ExecStop=touch /stopped-in-order' true")
    either.run("restart", "s", "server")
    either.inside("s", "server", "test -e /stopped-in-order")
    either.run("exec", "s", "server", "--", "reboot", status=None)
    either.booted("s", "server", 3)
    assert "drift" not in reasons(either)
    eventually(lambda: either.sh(f"kill -9 {pid(either)} && echo done", status=None), pause=1)
    either.booted("s", "server", 4)
    eventually(lambda: either.health("s") == "converged", pause=0.5)
    keeper = keeper_of(pid(either))
    either.run("stop")
    either.sh(f"kill -9 {keeper}")
    either.booted("s", "server", 5)

    eventually(lambda: either.health("s") == "converged", pause=0.5)
    assert either.ids("s", "OS::Nova::Server") == before
    listing = "cat /root/runs /home/debian/file; stat -c %U /home/debian/file"
    assert either.inside("s", "server", listing).split() == ["once", "kept", "debian"]


def test_it_is_told_what_nova_would_tell_it_and_takes_its_key_pair(island):
    config = (
        "## template: jinja\n#cloud-config\nruncmd: ['echo {{ ds.meta_data.meta.colour }} >/c']"
    )
    island.run("up", "s", island.write("t.yaml", LONE), "-p", f"user_data={config}")
    island.booted("s", "server")
    assert island.inside("s", "server", "cat /c /etc/motd") == "blue\nit's $HOME"
    key = island.folder / "a 100% odd key"
    key.write_text(island.json("outputs", "s")["key"])
    island.sh(f"install -m 600 '{key}' '{key}.own'; ssh-keygen -q -N '' -f other")
    assert island.run("ssh", "s", "server", "-i", f"{key}.own", "--", "hostname").stdout == "lone\n"
    refused = island.run("ssh", "s", "server", "-i", "other", "--", "true", status=255)
    assert "Permission denied" in refused.stderr
    assert "no such user" in island.run("ssh", "s", "server", "-l", "nil", status=1).stderr
    secrets = "runuser -u debian -- grep -rls colour /var/lib/cloud/seed || echo hidden"
    assert island.inside("s", "server", secrets) == "hidden"

    island.run("exec", "s", "server", "--", "poweroff", status=None)
    island.booted("s", "server", 2)


def test_a_failed_boot_is_an_event_at_once_and_ends_with_a_good_one(island):
    template = island.write("t.yaml", LONE.replace("interval: 1", "interval: 3600"))
    for stack, form, text, why in (
        ("s", "HEAT_CFNTOOLS", "#!/bin/sh -e\necho trying\nnone-such", "failed with status 127"),
        ("t", "RAW", "#cloud-config\npackages: [none-such]", "package-update-upgrade-install"),
        ("u", "RAW", "#cloud-config\nruncmd: [", "not valid YAML"),
    ):
        island.run("up", stack, template, "-p", f"format={form}", "-p", f"user_data={text}")
        eventually(lambda stack=stack: island.health(stack) == "degraded", 120, pause=0.5)
        assert why in reasons(island, stack)
    (finding,) = island.json("show", "s")["findings"]
    assert "trying\n" in finding["reason"] and "none-such: not found" in finding["reason"]
    island.run("restart", "s", "server")
    eventually(lambda: island.health("s") == "converged", pause=0.5)


def test_logs_can_be_followed_across_a_restart(island):
    script = "#!/bin/sh\nfor n in 1 2 3; do echo line $n; sleep 0.4; done"
    island.run("up", "s", island.write("t.yaml", LONE), "-p", f"user_data={script}")
    following = [
        "timeout",
        "200",
        *island.command("stoker", island.env),
        "logs",
        "s",
        "server",
        "-f",
    ]
    with subprocess.Popen(following, stdout=subprocess.PIPE, text=True) as logs:
        try:
            first = "".join(iter(logs.stdout.readline, "stoker: boot finished\n"))
            island.run("restart", "s", "server")
            second = "".join(iter(logs.stdout.readline, "stoker: boot finished\n"))
        finally:
            logs.terminate()
    assert "line 1\nline 2\nline 3\n" in first
    whole = f"{first}stoker: boot finished\n{second}"
    assert island.run("logs", "s", "server").stdout.startswith(whole)


def test_a_root_volume_passes_to_the_replacement_whose_user_data_then_runs(either):
    assert "warning" not in either.run("up", "s", either.write("t.yaml", FROM_A_VOLUME)).stderr
    for server in ("kept", "own"):
        either.booted("s", server)
        assert either.inside("s", server, "cat /proc/1/comm") == "systemd"
    before = either.ids("s", "OS::Nova::Server")
    either.run("up", "s", "-p", "word=second")
    either.booted("s", "kept")
    assert either.ids("s", "OS::Nova::Server")["kept"] != before["kept"]
    words = either.inside("s", "kept", "cat /root/words /mnt/vdc/words").split()
    assert words == ["first", "second"] * 2
    (image,) = either.json("image", "list")
    assert sorted(user.split()[1] for user in image["used_by"]) == ["server", "volume"]


def test_stokers_agent_runs_deployments_once_each(island):
    island.run("up", "s", island.write("t.yaml", DEPLOYED))
    assert island.json("outputs", "s")["printed"] == "CREATE it's $HOME\nstoker-agent.service\n"
    island.run("restart", "s", "server")
    island.run("up", "s", "-p", "word=again")
    assert island.inside("s", "server", "cat /root/runs") == "CREATE it's $HOME\nUPDATE again"


def test_an_images_own_os_collect_config_runs_them_instead(island):
    places = {"AGENTS": island.shown(CHECKOUT / ".venv/heat-agents"), "GUEST": island.shown(GUEST)}
    island.sh(ADD_HEATS_AGENTS, env={name: str(path) for name, path in places.items()})
    island.run("image", "add", "agents", "agents.tar")
    island.run("up", "s", island.write("t.yaml", DEPLOYED), "-p", "image=agents", "--timeout", 3)
    printed = island.json("outputs", "s")["printed"]
    assert printed == "CREATE it's $HOME\nos-collect-config.service\n"
    island.empty()
    island.run("image", "remove", "agents")
    island.sh("rm -r agents.tar more")


def test_a_server_cannot_take_more_than_its_share(either):
    servers = {
        name: {"type": "OS::Nova::Server", "properties": {"image": name, "flavor": "any"}}
        for name in ("debian", "sandbox")
    }
    either.run("up", "s", either.write("t.yaml", f"resources: {json.dumps(servers)}"))
    threads = (
        "import _thread, time\n_thread.stack_size(1 << 16)\nfor n in range(5000):\n"
        "    try: _thread.start_new_thread(time.sleep, (60,))\n"
        "    except RuntimeError: break\nprint(n)"
    )
    for name in servers:
        either.booted("s", name)
        python = ("exec", "s", name, "--", "python3", "-c")
        either.run(*python, "b'x' * (100 << 20)")
        assert either.run(*python, "b'x' * (500 << 20)", status=None).returncode == 137
        assert 3900 < int(either.run(*python, threads).stdout) < 4096
    assert either.json("drift", "s")["resources"] == []


def test_user_data_that_a_power_cut_ended_is_a_failure_and_one_that_reboots_is_not(island):
    template = island.write("t.yaml", LONE)
    island.run("up", "s", template, "-p", "user_data=#!/bin/sh\necho midway; sleep 200")
    island.run("up", "t", template, "-p", "user_data=#!/bin/sh\nreboot; sleep 200")
    eventually(lambda: "midway" in island.run("logs", "s", "server").stdout, 120, pause=0.5)
    island.sh(f"kill -9 {pid(island)}")
    eventually(lambda: island.health("s") == "degraded", 120, pause=0.5)
    assert "switched off while its user data ran" in reasons(island)
    island.booted("t", "server")
    assert island.json("drift", "t")["health"] == "converged"
