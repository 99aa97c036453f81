"""Settings in etcd. Services import this, so it needs `requests` and nothing else of Stoker's.

A tree that does not fit one transaction is written between setting and removing a mark, which holds
the revision from before. A reader that finds a mark reads at that revision.
"""
