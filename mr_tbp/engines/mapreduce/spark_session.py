"""The one Spark application of a run: the caller's session, or a context of our own."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from shutil import which
from typing import Any

from mr_tbp.engines.mapreduce.runner import TASK_ENV
from mr_tbp.errors import InputError, RunError

_DEFAULTS = {
    "spark.app.name": "mr-tbp",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",  # A failure is told in our own message.
    "spark.driver.maxResultSize": "0",  # The parameters of millions of workers come back each round.
    "spark.executor.memoryOverhead": "3g",  # Python runs outside the JVM's heap.
} | {f"spark.executorEnv.{name}": value for name, value in TASK_ENV.items()}
_LOCAL = {
    # The JVM only moves bytes, so its optimising compiler costs Python more time than it saves.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    "spark.shuffle.compress": "false",  # The shuffle crosses no network.
    # Nothing listens beyond loopback.
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
}


def active_session() -> Any:
    if not find_spec("pyspark"):
        raise InputError('--runner spark needs pyspark: run `pip install ".[spark]"` in a clone of mr-tbp')
    if not which("java") and not which("java", path=f"{os.environ.get('JAVA_HOME')}/bin"):
        raise InputError("--runner spark needs Java; set JAVA_HOME, or put it on the PATH")
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    try:
        return SparkSession.active()
    except PySparkException:
        return None


def submitted() -> bool:
    """Whether spark-submit started this program, and so has chosen the master and the deploy mode."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def new_context(master: str | None, python: str | None, settings: dict[str, Any]) -> Any:
    """The jobs need no Spark SQL, which is slow to start."""
    from pyspark import SparkConf, SparkContext

    local = bool(master and master.startswith("local"))
    chosen = _DEFAULTS | (_LOCAL if local else {}) | ({"spark.master": master} if master else {}) | settings
    env = {"PYSPARK_PYTHON": python or os.environ.get("PYSPARK_PYTHON") or sys.executable}
    env |= {"PYSPARK_DRIVER_PYTHON": sys.executable} | ({"SPARK_LOCAL_IP": "127.0.0.1"} if local else {})
    with _environment(env):
        try:
            return SparkContext.getOrCreate(SparkConf().setAll(list(chosen.items())))
        except Exception as error:  # Py4J's, PySpark's and Java's have no other class in common.
            lines = [line for line in str(error).splitlines() if not line.lstrip().startswith("at ")]
            raise RunError("Spark did not start: " + "\n".join(lines[:10])) from None


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
