"""What a server boots with: a config drive for a real image, and a shell script for a sandbox."""
