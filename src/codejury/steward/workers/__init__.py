"""What the steward does, once it has leave."""
