"""Registering images. A tarball is untrusted."""

import gzip
import io
import os
import random
import stat
import tarfile

import pytest

from stoker.plugin import Failure
from stoker.providers.local.images import debian
from stoker.providers.local.keeper.egress import machine_addresses
from stoker.providers.local.model import images
from stoker.providers.local.user_ids import subordinate_ids

LEAST = {
    "lib/systemd/systemd": b"",
    "lib/systemd/system/cloud-final.service": b"",
    "etc/os-release": b'PRETTY_NAME="Tiny 1"\n',
}


def entry(name, kind=tarfile.REGTYPE, **fields):
    member = tarfile.TarInfo(name)
    member.type = kind
    for field, value in fields.items():
        setattr(member, field, value)
    return member


def tarball(*more, files=LEAST, mode="w"):
    whole = io.BytesIO()
    with tarfile.open(fileobj=whole, mode=mode) as archive:
        for name, content in files.items():
            archive.addfile(entry(name, size=len(content)), io.BytesIO(content))
        for member in more:
            archive.addfile(member, io.BytesIO(b"x" * member.size))
    return whole.getvalue()


@pytest.fixture
def add(rig, tmp_path):
    def add(content, name="tiny", *aliases):
        (tmp_path / "image.tar").write_bytes(content)
        rig.cloud.add_image(name, tmp_path / "image.tar", aliases, lambda *_: None)
        (image,) = (each for each in rig.cloud.images() if each.name == name)
        return rig.cloud.state_dir / "images" / image.id / "root"

    yield add
    rig.down()
    for image in rig.cloud.images():
        rig.cloud.remove_image(image.name)
    assert list(rig.cloud.state_dir.glob("images/*")) == []


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz"])
def test_each_compression_gives_the_same_image(rig, add, mode):
    root = add(tarball(mode=mode))
    assert {name: (root / name).read_bytes() for name in LEAST} == LEAST
    assert rig.cloud.images()[0].system == "Tiny 1"


def test_no_link_or_name_leads_out_and_no_device_or_root_owned_file_is_made(add, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "file").write_text("mine")
    root = add(
        tarball(
            entry(str(outside), tarfile.DIRTYPE, mode=0o755),
            entry("absolute", tarfile.SYMTYPE, linkname=str(outside)),
            entry("absolute/file", size=1),
            entry("up", tarfile.SYMTYPE, linkname="../" * 30 + str(outside)),
            entry("up/new", size=1),
            entry("hard", tarfile.LNKTYPE, linkname=str(outside / "file")),
            entry("hard", size=2),
            entry("disk", tarfile.BLKTYPE, devmajor=8),
            entry("su", mode=0o4755, size=1),
            entry("stranger", uid=2**31, gid=2**31),
        )
    )
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("file", "mine")]
    assert not (root / "disk").exists()
    assert (root / "su").stat().st_mode & stat.S_ISUID
    assert 0 not in {path.lstat().st_uid for path in (root, *root.rglob("*"))}


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"", "not a tarball"),
        (b"QFI\xfb" + bytes(range(256)) * 9, "not a tarball"),
        (tarball(files={"disk.raw": b"x"}), "at its top is 'disk.raw'"),
        (tarball(files={"lib/systemd/systemd": b""}), "no cloud-init"),
        (tarball(entry("../escape")), "leads out of the image"),
        (tarball(entry("link", tarfile.LNKTYPE, linkname="/etc/shadow")), "cannot be unpacked"),
        (tarball()[:2048] + entry("huge", size=2**50).tobuf(), "would fill the disk"),
        (tarball(entry("more"))[:2048], "cut short"),
        (tarball(mode="w:gz")[:-6], "cut short"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_tarball_is_refused_by_name_and_leaves_nothing(rig, add, content, why):
    with pytest.raises(Failure, match=rf"image\.tar: .*{why}"):
        add(content)
    assert rig.cloud.images() == []


def test_a_damaged_download_is_never_registered(add):
    chance, whole = random.Random(1), gzip.compress(tarball(entry("file", size=5000)), mtime=0)
    for place in chance.sample(range(12, len(whole) - 12), 6):
        with pytest.raises(Failure, match=r"image\.tar: "):
            add(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])


def test_a_name_comes_before_an_alias_and_two_aliases_are_an_error(rig, add):
    add(tarball(), "first", "*buntu*", "second")
    add(tarball(), "second", "Ubuntu 2*")

    def named(reference):
        return getattr(images.named(rig.cloud.ledger.read(), reference), "name", None)

    assert [named(each) for each in ("Kubuntu", "second", "cirros")] == ["first", "second", None]
    with pytest.raises(Failure, match="aliases of first and second"):
        named("Ubuntu 24.04")
    rig.cloud.set_aliases("first", [])
    assert named("Ubuntu 24.04") == "second"
    for name, why in (("first", "exists"), ("", "no name"), ("a\nb", "no name")):
        with pytest.raises(Failure, match=why):
            add(tarball(), name)


def test_an_image_that_cannot_boot_says_why_and_stays_while_it_is_used(rig, add):
    add(tarball())
    volume = rig.create("Volume", size=1, image="tiny")
    with pytest.raises(Failure, match="/sbin/init does not run on this machine"):
        rig.server(image="tiny")
    with pytest.raises(Failure, match=r"in use by the volume .*, the server"):
        rig.cloud.remove_image("tiny")
    assert volume["bootable"] == "true"


def test_the_command_says_what_is_wrong(stoker):
    (stoker.folder / "tiny.tar").write_bytes(tarball())
    assert "Unpacking" in stoker.run("image", "add", "tiny", "tiny.tar", "--alias", "t*").stderr
    assert stoker.run("image", "list").stdout.split()[5:] == [
        "tiny",
        "Tiny",
        "1",
        "0",
        "MB",
        "0",
        "t*",
    ]
    assert "choose from tiny" in stoker.run("image", "remove", "tinny", status=1).stderr
    assert "not a regular file" in stoker.run("image", "add", "x", os.devnull, status=1).stderr
    odd = stoker.run("image", "build", "debian", "--include", "a b", status=1)
    assert "not the name of a Debian package" in odd.stderr

    text = 'resources: {s: {type: OS::Nova::Server, properties: {image: IMAGE, flavor: f, user_data_format: RAW, user_data: "#cloud-config\\npackages: [x]"}}}'  # noqa: E501
    for image, warned in (("tall", False), ("other", True)):
        said = stoker.run("validate", stoker.write("t.yaml", text.replace("IMAGE", image)))
        assert ('"packages"' in said.stdout + said.stderr) == warned


def test_only_debians_own_sources_go_into_an_image_with_their_options(tmp_path, monkeypatch):
    own = "deb [trusted=yes] http://mirror.test/debian bookworm main"
    paragraph = (
        "Types: deb\nURIs: http://mirror.test/s\nSuites: bookworm-security\nComponents: main"
    )
    other = "Types: deb\r\nURIs: http://other.test/\r\nSuites: bookworm\r\nComponents: stable"
    (tmp_path / "parts").mkdir()
    (tmp_path / "list").write_text(f"# none\ndeb http://other.test/ bookworm-pgdg main\n{own}\n")
    (tmp_path / "parts/a.sources").write_text(f"# a remark\n\n{other}\r\n\r\n\n{paragraph}\n")
    (tmp_path / "apt.conf").write_text(
        f'Dir::Etc::sourcelist "{tmp_path}/list"; Dir::Etc::sourceparts "{tmp_path}/parts";'
    )
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    written = debian.write_sources(tmp_path, "bookworm")
    assert [path.read_text().strip() for path in written] == [own, paragraph]


def test_subordinate_ids_are_found_by_name_or_number_if_there_are_enough(tmp_path):
    table = tmp_path / "subuid"
    table.write_text(
        "# a remark\n\nroot:1000:10\nother:100000:65536\n7:300000:65536\r\nroot:200000:65536"
    )
    assert [subordinate_ids(table, user) for user in (0, 7, 8)] == [200000, 300000, None]


def test_the_machines_own_addresses_are_known():
    assert {"127.0.0.0/8", "127.0.0.1/32"} <= machine_addresses()


@pytest.mark.parametrize("origin_is_kept", [True, False])
def test_undoing_a_refused_rebuild_leaves_the_disk_alone(rig, add, origin_is_kept):
    for name in ("first", "second"):
        add(tarball(), name, "*buntu*")
    server = rig.server().booted()
    server.out("echo data >/root/mine")
    if not origin_is_kept:
        (rig.cloud.state_dir / "servers" / server.id / "origin.json").unlink()
    with pytest.raises(Failure, match="aliases"):
        server.update(image="Ubuntu")
    server.do("update", server.kind.Properties.of(**server.given | {"image": "Ubuntu"}))
    assert server.out("cat /root/mine") == "data"
    server.update(image="another")
    assert server.run("cat /root/mine").returncode == 1
