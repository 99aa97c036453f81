"""Moving real resources toward what their templates declare. It knows no resource type by name.

A request commits an operation and queues a pass. A pass is one thread with one root stack: it reads
stored state, does all that can be done, and ends. It is the only writer of that stack's resources,
and others leave it messages. Calls of resource types run on other threads, see a snapshot, and
report back through a queue. Each call comes after a commit, which records its intent and proves
that the pass still owns the stack.

docs/architecture.md describes the folders, and follows one signal through them.
"""
