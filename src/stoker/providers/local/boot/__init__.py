"""From user_data to the shell script that a server boots with. No I/O, and no cloud-init."""
