"""The JSON API. Pages change things only through it."""
