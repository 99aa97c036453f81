"""Time any Heat v1 API server through REST alone, and check what it computed.

    python tools/heatbench http://127.0.0.1:18004/v1/demo [--pids 123,456] [--json]

A step is timed from sending the request to seeing the final status.  Polling uses
the stack listing (Heat's cheapest status call) every 10 ms at first, then every 4 %
of the time elapsed (1 s at most), so as not to load the server.  Outputs are
checked after each step, outside the timed part.  With --pids (Linux) the CPU time
and peak resident memory of those server processes are recorded too.
"""
