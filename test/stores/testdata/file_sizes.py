"""Has each task fetch a whole file with "hadoop fs", and fails on an empty one."""
import os
from collections.abc import Iterator

from mrjob.job import MRJob


class FileSizes(MRJob):
    def mapper_raw(self, path: str, uri: str) -> Iterator[tuple[str, int]]:
        if os.path.getsize(path) == 0:
            raise ValueError("nothing in " + os.path.basename(uri))
        yield os.path.basename(uri), os.path.getsize(path)


if __name__ == "__main__":
    FileSizes.run()
