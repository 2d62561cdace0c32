"""The seats of a review: who sits, what they are asked, and how they deliberate."""
