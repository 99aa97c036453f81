"""Turns the `relationships` of a template into link resources, and finds what each one joins."""
