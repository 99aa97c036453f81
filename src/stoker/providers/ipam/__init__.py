"""Pools of IP addresses: in Stoker's own store, or in NetBox."""
