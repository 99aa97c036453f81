"""Describes types and graphs as plain data, for the API, the command line and editors."""
