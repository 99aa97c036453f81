"""The `OS::` types, each on the schema that it shares with the local cloud."""
