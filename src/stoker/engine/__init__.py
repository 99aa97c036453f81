"""Moving what exists toward what is wanted. Nothing here knows a resource type by name.

A request (`requests`) commits an operation and queues a pass. A pass (`passes`) is one thread with
one root stack: it reads state, never an event, does all that can be done, and ends. It is the only
writer of that stack's resources; others leave it messages. Calls to resource types run on other
threads (`calls`), see only a copy of their resource, and report back through a queue. Each is
preceded by a commit, which records the intent and proves that the pass still owns the stack.

    worker > passes > operations, background > converge > acting > actions > calls

That is the way down. Beside the passes run the clock (`waking`), the `watcher`, the `courier` and
the heartbeat (`membership`).
"""
