"""Stoker deploys OpenStack Heat's templates and answers Heat's API.

Only `__all__` of `stoker.plugin` and of `stoker.testing` is public. All else may change.
"""
