"""Agent CLIs and command templates as backends."""
