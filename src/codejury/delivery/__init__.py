"""Turns a request into a reviewed pull request."""
