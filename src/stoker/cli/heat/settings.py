"""What an import needs of heat.conf: where the database is, and the key to its secrets."""

from __future__ import annotations

import base64
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from oslo_config import cfg

from stoker.plugin import Failure

_DEFAULT_KEY = "notgood but just long enough i t"
_METHOD = "cryptography_decrypt_v1"


class HeatSettings:
    def __init__(self, files: Sequence[Path]) -> None:
        """Later files win, as when Heat is given several. Raises Failure."""
        settings = cfg.ConfigOpts()
        settings.register_opt(cfg.StrOpt("auth_encryption_key", default=_DEFAULT_KEY))
        settings.register_opt(cfg.StrOpt("connection"), group="database")
        names = " and ".join(map(str, files))
        try:
            settings([], default_config_files=list(map(str, files)), default_config_dirs=[])
            self.database: str = settings.database.connection
            key = settings.auth_encryption_key
        except cfg.ConfigFileParseError as error:  # its own text would quote the line
            where = str(error).partition(" at ")[2].partition(",")[0] or error.config_file
            raise Failure(f"{where} is not a line of an INI file") from None
        except (cfg.Error, OSError, ValueError) as error:
            raise Failure(f"{names} cannot be read: {error}") from None
        if not self.database:
            raise Failure(f"{names} has no `connection` in [database]")
        self._key = (key * 2 if len(key) < 32 else key)[:32]

    def decrypt(self, method: str | None, text: str | None) -> str | None:
        if method is None or text is None:
            return None
        if method != _METHOD:
            hint = "have `heat-manage update_params` encrypt it afresh"
            raise Failure(f"a value is encrypted by the old method {method}: {hint}")
        try:
            return Fernet(base64.b64encode(self._key.encode())).decrypt(text).decode()
        except (InvalidToken, ValueError):
            raise Failure("auth_encryption_key is not the key of Heat's database") from None

    def decrypt_each(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: json.loads(self.decrypt(*pair) or "null") for name, pair in values.items()}
