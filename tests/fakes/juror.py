"""Reviews by one scripted juror, for tests of what comes after a review."""

import pytest

from support import codejury


@pytest.fixture
def reviewed(repo, provider):
    """Review the working tree with a juror who says these findings. Gives the JSON report."""

    def review(*findings, options=(), env=None):
        usual = {"path": "app.py", "severity": "CRITICAL", "confidence": 0.9}
        provider.script({"findings": [usual | finding for finding in findings]})
        flags = ("--mode", "single", "--no-cache", "--no-prove", "--format", "json", *options)
        return codejury("review", *flags, env=provider.env() | (env or {})).json

    return review
