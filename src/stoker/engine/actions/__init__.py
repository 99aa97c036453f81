"""One action on one resource: the call's context, its deadline and its answer."""
