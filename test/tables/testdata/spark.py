"""spark.py DIR has Spark write one table in several ways, and read DIR/heddle.parquet and DIR/pages.parquet."""

import sys

from pyspark.sql import SparkSession

folder = sys.argv[1]
spark = (
    SparkSession.builder.master("local[1]")
    .config("spark.ui.enabled", "false")
    .config("spark.driver.bindAddress", "127.0.0.1")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.local.dir", folder)
    .config("spark.sql.warehouse.dir", folder)
    .config("spark.sql.session.timeZone", "UTC")
    .getOrCreate()
)
table = spark.sql(r"""
    select * from values
    (1L, 'say "hi", \\', 12.34::decimal(9, 2), -0.0000000001::decimal(38, 10), timestamp '1960-03-04 12:00:00.000001', date '1500-01-01',
        array(1L, null), array(array('a'), array()), array(named_struct('x', 1)), map('k', array(1.5D))),
    (2L, null, null, null, null, null, null, null, null, null)
    as t(id, text, cents, wide, at, day, numbers, lists, points, series)""").coalesce(1)
table.write.parquet(folder + "/standard")
table.select("id", "text", "at").write.csv(folder + "/csv", header=True, timestampFormat="yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX")
spark.conf.set("spark.sql.parquet.writeLegacyFormat", "true")
table.write.parquet(folder + "/legacy")
# Lists that can hold no nulls have only two levels there.
spark.sql("select array(1, 2) as numbers, array(array(3)) as lists, array(named_struct('x', 4)) as points").write.parquet(folder + "/two")
spark.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", "LEGACY")
table.write.parquet(folder + "/julian")

ours = spark.read.parquet(folder + "/heddle.parquet")
assert ours.schema.simpleString() == table.schema.simpleString(), ours.schema
assert ours.toJSON().collect() == table.toJSON().collect(), ours.toJSON().collect()
assert ours.selectExpr("unix_micros(at)").collect() == table.selectExpr("unix_micros(at)").collect()

pages = spark.read.parquet(folder + "/pages.parquet").selectExpr("*", "bigint(if(ID < 50000, ID % 10, ID)) as n")
right = "Text = concat('t', n) and Cents = n * 10000000 and Ratio = n / 4 and Late <=> if(ID < 50000, null, ID % 7)"
assert pages.where(right).count() == 100000
# Spark skips pages by their bounds and chunks by their dictionaries.
assert [row.ID for row in pages.where("Text = 't77777' and Ratio > 19000 and Late = 0").collect()] == [77777]
