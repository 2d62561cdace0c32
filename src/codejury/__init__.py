"""A jury of models that reviews a code change and proves what it finds."""

__version__ = "0.1.0"
