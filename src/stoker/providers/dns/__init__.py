"""DNS records in a zone that exists, kept by dynamic update (RFC 2136).

A record has no room for a token. So each is stored as ours before it is added, a name that has
others' records is refused, and records are removed one by one and never as a set.
"""
