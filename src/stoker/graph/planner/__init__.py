"""Compares desired, stored and observed state, and decides what to do and in which order."""
