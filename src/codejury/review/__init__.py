"""Judges a change."""
