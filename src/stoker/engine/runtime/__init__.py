"""What one server process shares: executors, membership, notifications, egress and metrics."""
