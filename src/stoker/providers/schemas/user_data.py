"""What a server is given at first boot, for cloud-init, cloudbase-init or Ignition to read."""

from __future__ import annotations

import base64
import email
import json
import re
from collections.abc import Mapping
from email.message import Message
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from typing import Any
from urllib.parse import urlsplit

_METADATA_FILES = ("/var/lib/heat-cfntools/cfn-init-data", "/var/lib/cloud/data/cfn-init-data")
"""Where Heat's agents look for their first settings."""
_FOR_WINDOWS = re.compile(r"#ps1|rem\s+cmd\s|\s*<(script|powershell)>")
"""How the scripts start that only cloudbase-init runs."""

# cloud-init calls a handler once for each instance, whereas a boot hook runs at every boot. So a
# disk that another server left behind gets this server's files, and a reboot changes nothing.
# It runs in cloud-init's own Python, which may be version 2. cloudbase-init has a handler built in.
_HANDLER = """\
#part-handler
import glob
import json
import os

FOLDERS = ("/var/lib/heat-cfntools", "/var/lib/cloud/data")
AGENT = "/etc/os-collect-config.conf"
inherited = []


def list_types():
    return ["text/x-cfninitdata"]


def handle_part(data, ctype, filename, payload):
    if ctype == "__begin__":
        inherited[:] = [polled_url()]
        for folder in FOLDERS:
            if not os.path.isdir(folder):
                os.makedirs(folder, 0o700)
            for name in ("cfn-init-data", "cfn-userdata", "provision-finished"):
                remove(os.path.join(folder, name))
        for path in glob.glob("/var/cache/heat-cfntools/last_metadata*"):  # cfn-init prefers these
            remove(path)
        os.system("command -v cfn-create-aws-symlinks >/dev/null && cfn-create-aws-symlinks")
    elif ctype == "__end__":
        # The agent copies its URL into its own settings, and from then on reads only those.
        if inherited[0] and os.path.exists(AGENT):
            old, new = inherited[0], polled_url()
            with open(AGENT, "r+b") as file:
                lines = [line.replace(old, new) for line in file if new or old not in line]
                file.seek(0)
                file.writelines(lines)
                file.truncate()
    else:
        for folder in FOLDERS:
            path = os.path.join(folder, os.path.basename(filename))
            remove(path)
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(payload if isinstance(payload, bytes) else payload.encode("utf-8"))


def polled_url():
    try:
        with open(FOLDERS[0] + "/cfn-init-data") as file:
            return json.load(file)["os-collect-config"]["request"]["metadata_url"].encode("utf-8")
    except (EnvironmentError, ValueError, LookupError, TypeError, AttributeError):
        return b""


def remove(path):
    if os.path.lexists(path):
        os.remove(path)
"""

# The log and the mark are where templates written for Heat look for them. With a plain pipe to
# tee, the boot would wait for any daemon that the script starts.
_RUNNER = """\
#!/bin/sh
folder=/var/lib/heat-cfntools log=/var/log/heat-provision.log
(umask 077 && : >>$log && rm -f $folder/output && mkfifo $folder/output) || exit
chmod 700 $folder/cfn-userdata || exit
tee -a $log <$folder/output &
if [ "$(head -c 2 $folder/cfn-userdata)" = '#!' ]; then
    $folder/cfn-userdata
elif [ -s $folder/cfn-userdata ]; then
    echo 'user_data does not start with #!, so it runs only with user_data_format: RAW'
fi >$folder/output 2>&1
status=$?
rm -f $folder/output
if [ $status = 0 ]; then
    touch $folder/provision-finished
else
    echo "user_data failed with status $status" | tee -a $log
fi
exit $status
"""


def wrapped(form: str, text: str, metadata: Mapping[str, Any], user: str | None, url: str) -> str:
    """`url` is where the server reaches Stoker."""
    if form == "RAW":
        return text
    if form == "SOFTWARE_CONFIG" and (ignition := _ignition(text, metadata)):
        return ignition
    parts = [_part(_HANDLER, "part-handler", "part-handler.py")]
    if metadata:
        parts.append(_part(json.dumps(metadata), "x-cfninitdata", "cfn-init-data"))
    if user:
        parts.append(_part(f"#cloud-config\nuser: {json.dumps(user)}\n", "cloud-config", "user"))
    if form == "HEAT_CFNTOOLS":
        parts += [*_api_parts(url), *_cfntools_parts(text)]
    else:
        parts += _parts_of(text)
    return MIMEMultipart(_subparts=parts).as_string()


def _api_parts(url: str) -> list[Message]:
    """Where `cfn-hup` asks for metadata. It takes the port from the first, and needs one."""
    at = urlsplit(url)
    secure = at.scheme == "https"
    port = "" if at.port else f":{443 if secure else 80}"
    settings = {
        "is_secure": secure,
        "https_validate_certificates": True,
        "cfn_region_name": "heat",
        "cfn_region_endpoint": at.hostname,
    }
    boto = "[Boto]\n" + "".join(f"{name} = {value}\n" for name, value in settings.items())
    return [
        _part(f"{at.scheme}://{at.netloc}{port}", "x-cfninitdata", "cfn-metadata-server"),
        _part(boto, "x-cfninitdata", "cfn-boto-cfg"),
    ]


def _cfntools_parts(text: str) -> list[Message]:
    """As with Heat, cloud-init never reads the text: it is a file, run if it starts with #!.

    cloudbase-init runs the file by itself. It comes last, since cloudbase-init takes only the last
    part's status as a request to run again at the next boot.
    """
    if text.startswith("#!") and text.partition("\n")[0].endswith("\r"):
        text = text.replace("\r\n", "\n")
    runner = [] if _FOR_WINDOWS.match(text) else [_part(_RUNNER, "x-shellscript", "run-userdata")]
    return [*runner, _part(text, "x-cfninitdata", "cfn-userdata")]


def is_script(text: str) -> bool:
    """Whether it runs under HEAT_CFNTOOLS, on Linux or on Windows."""
    return text.startswith("#!") or bool(_FOR_WINDOWS.match(text))


def _parts_of(text: str) -> list[Message]:
    message = email.message_from_string(text)
    if message.is_multipart():
        return [_in_ascii(part) for part in message.walk() if not part.is_multipart()]
    return [_part(text, "plain", "user-data")] if text else []  # cloud-init tells by its start


def _in_ascii(part: Message) -> Message:
    """cloud-init garbles other characters, unless the part is encoded for transfer."""
    text = str(part.get_payload())
    if not text.isascii():
        del part["Content-Transfer-Encoding"]
        part.set_payload(text.encode(errors="replace"), "utf-8")
    return part


def _part(text: str, subtype: str, name: str) -> Message:
    part = MIMEText(text, subtype, "us-ascii" if text.isascii() else "utf-8")
    part.add_header("Content-Disposition", "attachment", filename=name)
    return part


def _ignition(text: str, metadata: Mapping[str, Any]) -> str | None:
    try:
        config = json.loads(text)
        old = str(config["ignition"]["version"]).startswith("2.")
        more = {"filesystem": "root"} if old else {"overwrite": True}  # which version 2 assumes
        files = config.setdefault("storage", {}).setdefault("files", [])
        source = f"data:;base64,{encoded(json.dumps(metadata))}"
        for path in _METADATA_FILES:
            files.append({"path": path, "mode": 0o600, "contents": {"source": source}, **more})
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return json.dumps(config)


def encoded(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode()
