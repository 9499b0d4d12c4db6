"""A Spark DataFrame stays on its cluster. Nothing of Spark is imported unless one is given."""

from typing import TYPE_CHECKING, Any, cast

from mr_tbp.engines.engine import Engine
from mr_tbp.io.read.claims import ClaimSource
from mr_tbp.storage.fit import Fit

if TYPE_CHECKING:
    from mr_tbp.engines.mapreduce.engine import MapReduce
    from mr_tbp.engines.mapreduce.spark_frames import SparkTruths


def is_spark_frame(source: Any) -> bool:
    """Whether this is a classic Spark DataFrame. One of Spark Connect has no RDD to cache."""
    return type(source).__module__ == "pyspark.sql.classic.dataframe"


def distributed(claims: ClaimSource, runner: str) -> tuple[ClaimSource, str]:
    """The claims, and the runner for them."""
    if not is_spark_frame(claims.source) or runner not in ("embedded", "spark"):
        return claims, runner
    from mr_tbp.engines.mapreduce.spark_frames import spark_claims

    return spark_claims(claims.source, claims.options), "spark"


def spark_truths(engine: Engine, fit: Fit) -> "SparkTruths":
    from mr_tbp.engines.mapreduce.spark_frames import SparkTruths

    return SparkTruths(cast("MapReduce", engine), fit)
