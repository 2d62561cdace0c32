"""Picks the next piece of work and asks leave."""
