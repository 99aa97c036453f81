"""The template language: files in, checked definitions and values out.

Nothing here does I/O or knows a resource type. Mistakes in a user's files are collected as
diagnostics, so that one run reports them all. Values are JSON data that may hold the two
marks of `values`: `Secret` and `Unknown`. They are shared freely, and never changed in place.
"""
