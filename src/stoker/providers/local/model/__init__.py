"""What the local cloud holds, and Neutron's rules about it.

Only `ledger` does any I/O, and `floating` where it claims an address.
"""
