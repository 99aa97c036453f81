"""Stoker's own routes, under `/stoker/v1`. docs/api.md lists them."""
