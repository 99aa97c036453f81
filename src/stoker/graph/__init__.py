"""One flat graph per root stack, and what must be done to make stored state match it.

`Graph` hands out nodes as their inputs become known, and is told each one's result. The engine
drives it with real results; `plan` drives it with predicted ones. Both ask `choose` what to do,
so a plan is what will happen. Nothing here does I/O or changes stored state.
"""
