from oslo_config import cfg

from tests.support.server import EXAMPLES, eventually
from tests.support.stack import Stack, template

KEY = "/config/keystone/token/expiration"


def puppet(**given):
    resources = {"it": {"type": "Stoker::Puppet::Settings", "properties": given}}
    return template(resources, outputs={"all": {"value": {"get_attr": ["it", "settings"]}}})


def test_a_parameter_reaches_oslo_config_and_changes_one_key(etcd, stack, tmp_path):
    source = (EXAMPLES / "keystone-settings/keystone.yaml").read_text()
    stack.up(source, parameters={"etcd": etcd.url, "token_expiration": 600})
    before = etcd.keys("mod_revision")
    assert etcd.keys()[KEY] == "600" and "<SERVICE DEFAULT>" not in etcd.keys().values()
    stack.up(parameters={"token_expiration": 900})
    assert dict(etcd.keys("mod_revision").items() ^ before.items()).keys() == {KEY}
    etcd.ctl("put", KEY, "5")
    stack.drift()
    eventually(lambda: etcd.keys()[KEY] == "900")
    (tmp_path / "keystone.conf").write_text(
        "[DEFAULT]\nconfig_source = etcd\n[etcd]\ndriver = stoker_etcd\n"
        f"endpoints = {etcd.url}\nprefix = /config/keystone\n"
    )
    (conf := cfg.ConfigOpts()).register_opt(cfg.IntOpt("expiration"), "token")
    conf(["--config-file", str(tmp_path / "keystone.conf")])
    assert conf.token.expiration == 900


def test_lists_stay_lists_secrets_are_masked_and_the_machine_is_out_of_reach(stack, tmp_path):
    (tmp_path / "private").touch()
    manifest = f"""keystone_config {{
      'a/list': value => ['x', 1];
      'a/gone': value => 'x', ensure => absent;
      'a/unset': value => $facts['os_service_default'];
      'a/password': value => 'hush', secret => true;
      'a/file': value => inline_template('<%= File.exist?("{tmp_path}/private") %>');
      'a/links': value => inline_template('<%= File.readlines("/proc/net/dev").size - 2 %>');
    }}"""
    source = puppet(manifest=manifest)
    reader = {"type": "OS::Heat::Value", "properties": {"value": "plain"}}
    source["resources"]["reader"] = reader
    options = stack.up(source)["all"]["keystone"]["a"]
    assert options == {"list": ["x", "1"], "password": "******", "file": "false", "links": "1"}
    assert stack.send("GET", "/outputs")["outputs"]["all"]["keystone"]["a"]["password"] == "hush"
    reader["properties"]["value"] = {"get_attr": ["it", "settings"]}
    planned = str(stack.plan(source))
    assert "hush" not in planned and "false" in planned


def test_a_changed_module_is_followed(stoker):
    (module := stoker.folder / "modules/app").joinpath("lib/puppet/type").mkdir(parents=True)
    (module / "lib/puppet/type/app_config.rb").write_text(
        "Puppet::Type.newtype(:app_config) { newparam(:name); newparam(:value) }"
    )
    (module / "manifests").mkdir()
    code = "class app { app_config { 'a/b': value => '%s' } }"
    (module / "manifests/init.pp").write_text(code % "old")
    stoker.env["STOKER_PUPPET_MODULEPATH"] = str(module.parent)
    stack = Stack(stoker.serve().native())
    assert stack.up(puppet(classes=["app"])) == {"all": {"app": {"a": {"b": "old"}}}}
    (module / "manifests/init.pp").write_text(code % "newer")
    stack.drift()
    eventually(lambda: stack.show()["outputs"] == {"all": {"app": {"a": {"b": "newer"}}}})


def test_puppets_error_is_said_with_its_line(stack):
    stack.up(puppet(manifest="\nfail('not so')"), ends="FAILED")
    assert "not so (manifest, line: 2" in stack.show()["reason"]


def test_a_secret_stays_text_in_hiera_data_and_the_rest_is_interpolated(stack):
    password, hidden = "a%{b}c%{%{literal('%')}d%{", {"get_param": "password"}
    data = {
        "whole": hidden,
        "joined": {"list_join": ["", ["db://", hidden, "@", "%{facts.kernel}"]]},
        "part": {"str_split": ["c", hidden, 0]},
        "looked_up": "<%{lookup('whole')}>",
        "twice": '<%{hiera("looked_up")}>',
        "aliased": "%{alias('whole')}",
        "dug": "%{lookup('map.inner')}",
        "fact": "%{facts.word} %{::word}",
        "plain": "a%{b}c %{lookup('kernel')}",
    }
    options = "".join(f"'a/{name}': value => lookup('{name}');" for name in data)
    source = puppet(
        manifest=f"keystone_config {{ {options} }}",
        hieradata=[data, {"whole": "overridden", "map": {"inner": hidden}, "kernel": "%{kernel}"}],
        facts={"word": hidden},
    )
    source["parameters"] = {"password": {"type": "string", "hidden": True}}
    shown = stack.up(source, parameters={"password": password})["all"]["keystone"]["a"]
    assert stack.send("GET", "/outputs")["outputs"]["all"]["keystone"]["a"] == {
        **dict.fromkeys(["whole", "aliased", "dug"], password),
        "joined": f"db://{password}@Linux",
        "part": "a%{b}",
        "looked_up": f"<{password}>",
        "twice": f"<<{password}>>",
        "fact": f"{password} {password}",
        "plain": "ac Linux",
    }
    assert [name for name, value in shown.items() if value != "******"] == ["plain"]
