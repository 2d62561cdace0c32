"""Masking of what a project's code prints."""

import pytest

from codejury.domain.masking import Masker
from codejury.testing.printed import OutputMasker

KEY, PHRASE = "Zq81Lm40XvB7Rt52Kd93Wc66Hn17Ys08Pf3e", "correct-horse-battery-staple-9"
masked = OutputMasker(Masker(), {KEY, PHRASE}, {"Our plan: buy."}).mask


@pytest.mark.parametrize(
    ("printed", "part"),
    [
        (f"assert '{KEY[:12]}...{KEY[-13:]}' == 'x'", KEY[:8]),
        (f"assert '{KEY[:12]}...{KEY[-13:]}' == 'x'", KEY[-8:]),
        (f"using key {KEY[4:24]}, which was refused", KEY[8:16]),
        (f"expected '{PHRASE[:13]}…' to be 'x'", "horse"),
        ("E         + Our plan: buy.", "plan"),
        ("notes.txt:3:Our plan: buy.", "plan"),
    ],
)
def test_part_of_a_secret_is_masked_as_the_whole_is(printed, part):
    assert part not in masked(printed)


def test_words_that_a_secret_happens_to_share_stay():
    said = "test_battery-staple failed: correct-horse != KeyError"
    assert masked(said) == said
    assert masked(f"got {KEY}") == Masker([KEY]).mask(f"got {KEY}")
