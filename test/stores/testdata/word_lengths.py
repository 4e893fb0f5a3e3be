"""For each word length, the words in order of their counts."""
from collections.abc import Iterator

from mrjob.job import MRJob
from mrjob.step import MRStep


class WordLengths(MRJob):
    SORT_VALUES = True

    def split(self, _: None, line: str) -> Iterator[tuple[str, int]]:
        self.increment_counter("words", "lines")
        for word in line.split():
            yield word, 1

    def combine(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        self.increment_counter("words", "combined")
        yield word, sum(counts)

    def total(self, word: str, counts: Iterator[int]) -> Iterator[tuple[int, str]]:
        yield len(word), f"{sum(counts):03}:{word}"

    def gather(self, length: int, words: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
        yield length, list(words)

    def steps(self) -> list[MRStep]:
        return [
            MRStep(mapper=self.split, combiner=self.combine, reducer=self.total),
            MRStep(reducer=self.gather, jobconf={"mapreduce.job.reduces": "3"}),
        ]


if __name__ == "__main__":
    WordLengths.run()
