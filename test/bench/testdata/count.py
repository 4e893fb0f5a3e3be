"""Counts words with Spark: count.py IN OUT."""

import sys

from pyspark.sql import SparkSession, functions

if __name__ == "__main__":
    with SparkSession.builder.config("spark.sql.shuffle.partitions", 1).getOrCreate() as spark:
        words = spark.read.text(sys.argv[1]).select(functions.explode(functions.split("value", r"\s+")).alias("word"))
        counts = words.where("word != ''").groupBy("word").count()
        counts.select(functions.concat_ws("\t", "word", "count")).write.text(sys.argv[2])
