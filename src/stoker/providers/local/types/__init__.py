"""The local cloud's resource types: the shared schemas, with actions."""
