"""Use cases that wire settings, store and models together."""
