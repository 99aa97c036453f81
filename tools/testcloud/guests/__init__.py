"""System containers that stand in for virtual machines, for Nova's driver to boot."""
