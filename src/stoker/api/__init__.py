"""HTTP: Heat's v1 API in `heat`, and Stoker's own routes in `native`.

A handler is a plain function of a `Call`, run on a thread. Heat's wording and JSON shapes stay in
this package.
"""
