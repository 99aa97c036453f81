"""The types that are part of the language, and that the graph knows. They are not public."""
