"""Runs Heat's API and functional tests, on the Python that has them. See `functional.py`.

    functional_runner.py RESULTS JOBS PATTERN [URL]

The tests find Heat in Keystone's catalog. With URL, they are shown that server in its place.
"""

import json
import multiprocessing
import re
import sys
import warnings
from pathlib import Path

from heat_suite.units import UNITS, discover, name_of, run_unit
from keystoneauth1.access import service_catalog
from testcloud.loopback import confine_to_loopback

SECONDS = 600


def move_endpoints(url):
    read = service_catalog.ServiceCatalog.__init__

    def moved(self, catalog):
        for service in (each for each in catalog if each["type"] == "orchestration"):
            for endpoint in service["endpoints"]:
                endpoint["url"] = re.sub("^http://[^/]+", url, endpoint["url"])
        read(self, catalog)

    service_catalog.ServiceCatalog.__init__ = moved


def main(results, jobs, pattern, url=None):
    confine_to_loopback()
    warnings.simplefilter("ignore")
    if url:
        move_endpoints(url)
    UNITS.extend(unit for unit in discover() if any(re.search(pattern, name_of(t)) for t in unit))
    found = {}
    with multiprocessing.get_context("fork").Pool(int(jobs)) as pool:
        for rows in pool.imap_unordered(run_unit, [(n, SECONDS) for n in range(len(UNITS))]):
            found |= {row.pop("id"): row for row in rows}
            Path(results).write_text(json.dumps(found, indent=1, sort_keys=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
