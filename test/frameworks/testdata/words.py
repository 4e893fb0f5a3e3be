"""A module that count.py ships to its executors."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path


def words_of(lines: Iterable[str], control: Path) -> Iterator[str]:
    """Yields the words that are not in the shipped file stop.txt. At the line "hold" it waits to be released."""
    stop_words = Path("stop.txt").read_text().split()
    for line in lines:
        if line == "hold":
            (control / "held").touch()
            while not (control / "released").exists():
                time.sleep(0.05)
        yield from (word for word in line.split() if word not in stop_words)
