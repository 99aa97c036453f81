"""`stoker ssh`: the machine's ssh, led to a server's own sshd whatever its security groups say."""

from __future__ import annotations

import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from stoker.plugin import Failure
from stoker.providers.local import programs, requirements, terminal
from stoker.providers.local.client import KeeperClient
from stoker.providers.local.model import images
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.ledger import locked

# Given a user and a key, either of which may be empty, it prints the user and the host's keys.
_PREPARE = r"""
for _ in $(seq 600); do
    (: </dev/tcp/127.0.0.1/22) 2>/dev/null && listening=yes && break
    sleep 0.1
done
[ "$listening" ] || { echo "nothing listens on its port 22" >&2; exit 1; }
user=${1:-$(awk -F: '$3 >= 1000 && $3 < 60000 && $7 ~ /sh$/ { print $1; exit }' /etc/passwd)}
user=${user:-root}
id -- "$user" >/dev/null || exit
[ -z "$2" ] || runuser -u "$user" -- sh -ec '
    umask 077; mkdir -p ~/.ssh; cd ~/.ssh
    grep -qsxF "$1" authorized_keys || printf "\n%s\n" "$1" >>authorized_keys' sh "$2" || exit
echo "$user"
cat /etc/ssh/ssh_host_*_key.pub
"""
_RELAY = "exec 3<>/dev/tcp/127.0.0.1/22 4<&0 || exit; cat <&4 >&3 & cat <&3; kill $! 2>/dev/null"


def log_in(
    state_dir: Path,
    records: Records,
    server_id: str,
    command: Sequence[str],
    user: str | None,
    key: Path | None,
) -> int:
    """With no `key`, it adds one of Stoker's to the user's, which works only from inside."""
    if not images.booted_by(records, server_id):
        raise Failure(
            "the server is a sandbox, which runs no sshd: enter it with `stoker exec`, or give it "
            "a real image with `stoker image build debian`"
        )
    if lacking := requirements.advice_on([requirements.ssh_client()]):
        raise Failure(lacking)
    allowed = ""
    if key is None:
        key = _own_key(state_dir)
        allowed = f'from="127.0.0.1" {key.with_suffix(".pub").read_text().strip()}'
    inside, environment = programs.python(__name__, str(state_dir), server_id, "bash", "-c")
    done = subprocess.run(
        [*inside, _PREPARE, "stoker", user or "", allowed],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
    )
    if done.returncode or not done.stdout:
        raise Failure(f"cannot log in: {done.stderr.strip()[-500:]}")
    user, *host_keys = done.stdout.splitlines()
    proxy = shlex.join(["env", *map("=".join, environment.items()), *inside, _RELAY])
    with tempfile.TemporaryDirectory(prefix="stoker-ssh-") as folder:
        # By links, since ssh gives a meaning to % and to spaces in a path.
        Path(folder, "key").symlink_to(key.absolute())
        Path(folder, "hosts").write_text("".join(f"server {each}\n" for each in host_keys))
        options = {
            "ProxyCommand": proxy.replace("%", "%%"),
            "UserKnownHostsFile": "./hosts",
            "StrictHostKeyChecking": "yes",
            "UpdateHostKeys": "no",
            "IdentitiesOnly": "yes",
            "PreferredAuthentications": "publickey",
        }
        flags = [f"-o{name}={value}" for name, value in options.items()]
        whole = ["ssh", "-Fnone", "-i./key", *flags, "-l", user, "--", "server", *command]
        return subprocess.call(whole, cwd=folder)


def _own_key(state_dir: Path) -> Path:
    key = state_dir / "ssh-key"
    with locked(state_dir / "ssh-key.lock"):
        if not key.with_suffix(".pub").exists():
            key.unlink(missing_ok=True)
            making = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "stoker", "-f", str(key)]
            if subprocess.call(making):
                raise Failure(f"ssh-keygen could not write {key}")
    return key


if __name__ == "__main__":
    try:
        sys.exit(terminal.run(KeeperClient(Path(sys.argv[1])), sys.argv[2], sys.argv[3:]))
    except Failure as error:
        sys.exit(str(error))
