"""What `everything.py` times. A tour is a sequence of steps, each building on the last."""
