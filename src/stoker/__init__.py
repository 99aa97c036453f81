"""Stoker deploys OpenStack Heat's templates and answers Heat's API.

Only the names in `stoker.plugin.__all__` are public. Everything else may change.
"""
