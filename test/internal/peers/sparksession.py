"""Answers queries in one Spark session: see SparkSession in sparksession.go."""

import json
import os
import sys

from pyspark.sql import SparkSession, functions


def main(cores: int, scratch: str) -> None:
    settings = {
        "spark.master": f"local[{cores}]",
        "spark.driver.memory": f"{2 * cores}g",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": scratch,
        "spark.sql.shuffle.partitions": str(2 * cores),
        # The shuffle stays in this machine's page cache.
        "spark.shuffle.compress": "false",
        "spark.shuffle.file.buffer": "1m",
        "spark.hadoop.io.file.buffer.size": "131072",
    }
    spark = SparkSession.builder.config(map=settings).getOrCreate()
    for line in sys.stdin:
        query = json.loads(line)
        for name, path in query["tables"].items():
            table = spark.read.parquet(path) if path.endswith(".parquet") else spark.read.text(path, lineSep="\n").toDF("line")
            table.createOrReplaceTempView(name)
        result = spark.sql(query["sql"])
        if query["format"] == "text" and len(result.columns) > 1:
            result = result.select(functions.concat_ws("\t", *(result[i] for i in range(len(result.columns)))))
        result.write.save(query["target"], query["format"], partitionBy=query.get("partitionBy"), header=True)
        os.write(3, b"\n")


main(int(sys.argv[1]), sys.argv[2])
