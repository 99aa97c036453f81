"""Back ends that do nothing and report success. Nova brings its own."""
