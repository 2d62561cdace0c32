"""What the steward notices. Each signal gives the items that are true just now."""
