"""Run the command in the arguments with the keeper's power over the files of servers' users."""

from __future__ import annotations

import os
import sys

from stoker.providers.local.keeper.identity import become_root

if __name__ == "__main__":
    become_root()
    os.execvp(sys.argv[1], sys.argv[1:])
