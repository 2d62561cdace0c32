"""Asking for a review, and acting on what it found."""
