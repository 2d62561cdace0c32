"""Renders a report."""
