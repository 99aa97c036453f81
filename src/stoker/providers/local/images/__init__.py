"""Building, unpacking and registering the root file systems that real servers boot."""
