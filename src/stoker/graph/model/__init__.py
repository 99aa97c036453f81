"""The data that the other folders share: nodes, scopes, and desired and stored state."""
