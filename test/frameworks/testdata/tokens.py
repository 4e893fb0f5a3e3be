"""Saves the tokens that an executor is started with, and those that the driver sends it: tokens.py CONTROL."""

import os
import sys
from pathlib import Path

from pyspark import SparkContext


def read_tokens(_: int) -> bytes:
    return Path(os.environ["HADOOP_TOKEN_FILE_LOCATION"]).read_bytes()


def main(control: Path) -> None:
    with SparkContext(appName="tokens") as spark:
        (control / "launched").write_bytes(spark.parallelize([0], 1).map(read_tokens).first())
        (control / "sent").write_bytes(spark._jsc.sc().schedulerBackend().currentDelegationTokens())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
