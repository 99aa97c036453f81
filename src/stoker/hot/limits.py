"""How much a stack may ask for. docs/templates.md lists these for users."""

FILE_BYTES = 16 * 2**20
"""One template, environment or included file."""

VALUE_DEPTH = 100
"""Maps and lists inside each other, in a file or in a computed value."""

VALUE_ITEMS = 2_000_000
"""Items in a file with its aliases expanded, or in a computed value."""

VALUE_CHARACTERS = 64 * 2**20
"""Text in a file with its aliases expanded, or in a computed value."""

STACK_DEPTH = 10
"""Nested stacks and groups inside each other."""

RESOURCES = 100_000
"""Resources in a stack, with all that is nested in it."""

NAME_CHARACTERS = 600
"""A resource's name. PostgreSQL could not index a longer one."""

REPEAT_ITEMS = 100_000
YAQL_ITEMS = 100_000
YAQL_BYTES = 32 * 2**20
YAQL_SECONDS = 5.0
YAQL_ENDLESS_SECONDS = 1.5
"""For an expression that has begun an endless sequence."""
YAQL_CHARACTERS = 20_000
PATTERN_SECONDS = 1.0
PATTERN_PARTS = 100_000


class TooLarge(ValueError):
    """A limit was passed. The message names it."""
