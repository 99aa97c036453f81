"""The local cloud: Nova's and Neutron's types on one Linux machine, with no root and no VMs.

    types -> model (the records, in one file) <- keeper (namespaces, servers, floating IPs)

An action changes the records in one transaction, and then asks the keeper, a process that outlives
Stoker, to make the machine match them. Only the records and the servers' disks are stored. No
process id is, so a stale one can never be signalled.
"""

from stoker.providers.local.cloud import LocalCloud

__all__ = ["LocalCloud"]
