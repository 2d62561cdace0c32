"""Counts in English sentences. A report's translated phrases are in `report/words.py`."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
