"""Needs three executors at once, then none until it is released, then one again: elastic.py CONTROL."""

import sys
import time
from pathlib import Path

from pyspark import SparkContext


def wait_for(*files: Path) -> None:
    while not all(file.exists() for file in files):
        time.sleep(0.05)


def meet(task: int, control: Path) -> int:
    (control / f"task-{task}").touch()
    wait_for(*(control / f"task-{other}" for other in (1, 2, 3)))
    return task


def main(control: Path) -> None:
    with SparkContext(appName="elastic") as spark:
        tasks = spark.parallelize([1, 2, 3], 3).map(lambda task: meet(task, control)).collect()
        (control / "idle").touch()
        wait_for(control / "released")
        print("three tasks met, and gave", spark.parallelize(tasks, 1).map(lambda task: task * task).sum())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
