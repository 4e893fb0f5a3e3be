"""Counts the primes below a limit by their last digit, with a shuffle between two stages."""

import math
import sys

from pyspark import SparkContext


def is_prime(number: int) -> bool:
    return all(number % divisor for divisor in range(2, math.isqrt(number) + 1))


def main(limit: int) -> None:
    with SparkContext(appName="primes") as spark:
        primes = spark.range(2, limit, numSlices=4).filter(is_prime)
        counts = primes.map(lambda prime: (prime % 10, 1)).reduceByKey(lambda a, b: a + b).collect()
    for digit, count in sorted(counts):
        print(digit, count)


if __name__ == "__main__":
    main(int(sys.argv[1]))
