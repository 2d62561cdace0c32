"""What jurors are shown: the change, the code around it, and the project's rules."""
