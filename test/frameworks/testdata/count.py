"""Counts words: count.py IN OUT CONTROL."""

import operator
import sys
from pathlib import Path

from pyspark import SparkContext
from words import words_of


def main(source: str, target: str, control: Path) -> None:
    with SparkContext(appName="count") as spark:
        words = spark.textFile(source, 1).mapPartitions(lambda lines: words_of(lines, control))
        counts = words.map(lambda word: (word, 1)).reduceByKey(operator.add, 2).collect()
        # Nothing is written until the counts are known, so a second attempt finds no output in its way.
        spark.parallelize([f"{word}\t{count}" for word, count in counts], 1).saveAsTextFile(target)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
