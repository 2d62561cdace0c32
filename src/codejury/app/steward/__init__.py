"""The steward, wired to the rest and kept ticking."""
