"""One pass over one root stack: its operation, its messages and its drift."""
