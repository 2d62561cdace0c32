"""Parses, indexes and searches a repository."""
