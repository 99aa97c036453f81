"""Builds the graph as its values become known, and hands out the nodes that are ready."""
