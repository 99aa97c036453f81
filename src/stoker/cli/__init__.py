"""The `stoker` command: a client of the API, which can also check templates with no server.

Each module holds a few commands, and is imported only when one of them runs.
"""
