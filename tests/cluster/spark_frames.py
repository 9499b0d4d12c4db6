"""A user's Spark program, which test_spark.py runs. Its argument is a folder of partitioned Parquet."""

import sys

import pandas as pd
import pytest
from pyspark.sql import SparkSession, functions

import mr_tbp
from mr_tbp.errors import InputError

settings = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": 2}
spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
numbers = spark.read.parquet(sys.argv[1]).withColumn("task", functions.expr("cast(substr(task, 2) as long)"))
classes = numbers.withColumn("label", functions.expr("concat('c', floor(label / 15))"))

for model, claims in (mr_tbp.TBP, numbers), (mr_tbp.Consensus, classes):
    wanted = model(max_rounds=2, tol=0).fit(claims.toPandas()).truths_.sort_index()
    fitted = model(max_rounds=2, tol=0).fit(claims)
    assert (fitted.run_["runner"], fitted.run_["rows_read"]) == ("spark", 12_000)
    for frame in fitted.to_spark(), fitted.transform(claims):
        assert dict(frame.dtypes)["task"] == "bigint"
        found = frame.toPandas().set_index(["task", "property"]).sort_index()
        pd.testing.assert_frame_equal(found, wanted, rtol=1e-6, check_dtype=False)
    pd.testing.assert_frame_equal(fitted.truths_.sort_index(), wanted, rtol=1e-6)

kept = spark.sparkContext._jsc.getPersistentRDDs().values()
assert not [rdd.name() for rdd in kept if "truths" not in rdd.name()]

broken = numbers.withColumn("label", functions.expr("if(task = 7, 'oops', cast(label as string))"))
with pytest.raises(InputError, match=r"partition \d+ of the table, row \d+: the label 'oops'"):
    mr_tbp.TBP().fit(broken)
assert spark.range(3).count() == 3  # The session is still the user's.
