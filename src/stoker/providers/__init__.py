"""Resource types. Each provider is found through an entry point and uses `stoker.plugin` alone."""
