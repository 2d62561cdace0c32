"""One schema, and the merging of its layers."""
