"""Asking for a delivery, running its jobs, and showing how it went."""
