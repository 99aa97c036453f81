"""What the local cloud holds, and Neutron's rules about it.

Only `ledger` does any I/O, through `records_database` and `records_file`, and `floating` where it
claims an address.
"""
