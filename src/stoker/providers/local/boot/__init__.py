"""From user_data to the shell script that a server boots with. It needs no cloud-init."""
