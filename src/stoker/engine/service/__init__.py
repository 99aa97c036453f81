"""What the API may ask of the engine: commands, queries, access checks, import and backup."""
