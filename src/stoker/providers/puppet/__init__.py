"""Settings that real Puppet and Hiera work out, with no file written."""
