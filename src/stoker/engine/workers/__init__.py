"""What runs by itself: the scheduler, the drift poller, the outbox and retention."""
