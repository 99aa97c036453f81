"""Turns what a template says into values: types, parameters, properties and attributes."""
