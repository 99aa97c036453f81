"""Entry point of `python tools/heat_peer`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    if not __package__:  # run as a directory, which Python does not import as a package
        sys.path[0] = str(Path(__file__).resolve().parent.parent)
    from heat_peer.cli import main

    sys.exit(main())
