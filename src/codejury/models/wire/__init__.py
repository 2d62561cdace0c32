"""The HTTP protocols, each turned into one request type and one completion type."""
