"""A tiny shop, for the example patch to break."""
