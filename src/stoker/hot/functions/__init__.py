"""The intrinsic functions. `versions` says which of them each template version has."""
