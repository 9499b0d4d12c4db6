"""The jobs as stages of one Spark application. Their output stays cached on the executors."""

import logging
import os
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from mr_tbp.engines.mapreduce import environment, spark_tasks
from mr_tbp.engines.mapreduce.runner import Defines, Runner, Submission, defined, failure
from mr_tbp.engines.mapreduce.spark_session import active_session, new_context, submitted
from mr_tbp.engines.mapreduce.work import FileWork, Work
from mr_tbp.errors import InputError
from mr_tbp.io.remote.mirror import Scratch
from mr_tbp.io.remote.stores import is_hdfs, is_remote, store_for

_log = logging.getLogger("mr_tbp")
_PROGRESS_SECONDS = 2


class Spark(Runner):
    def __init__(
        self,
        conf: Sequence[str] = (),
        python: str | None = None,
        ship_env: bool = False,
        queue: str | None = None,
        define: Defines = (),
        spark_master: str | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__(conf)
        self.session, self._scratch = active_session(), Scratch()  # The caller's session, if any.
        settings = self._configured("spark", "jobconf") | defined(define)
        settings |= {f"spark.executorEnv.{k}": v for k, v in self._configured("spark", "cmdenv").items()}
        settings |= {"spark.yarn.queue": queue} if queue else {}
        if self.session:
            if settings or python or ship_env or spark_master or threads:
                raise InputError(
                    "a Spark session is running, and its settings hold; drop the runner's options"
                )
            self.here = self.session.sparkContext.master.startswith("local")
            return
        master = spark_master or settings.get("spark.master")
        master = master or (None if submitted() else f"local[{threads or '*'}]")
        self.here = bool(master and master.startswith("local"))
        if ship_env:
            environment.check_shippable(python)
        if ship_env and not self.here:
            archive = f"{environment.pack(self._scratch.path).as_uri()}#{environment.FOLDER}"
            settings["spark.archives"] = ",".join(filter(None, [settings.get("spark.archives"), archive]))
            python = environment.PYTHON
        # The JVM starts while the driver reads the claims.
        starter = ThreadPoolExecutor(1)
        self._starting = starter.submit(new_context, master, python, settings)
        starter.shutdown(wait=False)

    @cached_property
    def context(self) -> Any:
        context = self.session.sparkContext if self.session else self._starting.result()
        where = f", at {context.uiWebUrl}" if context.uiWebUrl else ""
        _log.info("The Spark application is %s%s", context.applicationId, where)
        return context

    @property
    def least_tasks(self) -> int:  # type: ignore[override]
        return int(self.context.defaultParallelism)

    def work_dir(self, given: str | None, output: str | None) -> str:
        return given or ""

    def open_work(self, given: str | None, output: str | None) -> Work:
        self.work = SparkWork(self, given)
        return self.work

    def cuts(self, path: str) -> bool:
        # Without Hadoop's settings, Spark does not know whose files hdfs:/// means.
        return is_hdfs(path) and ("HADOOP_CONF_DIR" in os.environ or not path.startswith("hdfs:///"))

    def run(self, submission: Submission) -> dict[str, Any]:
        context, job, tasks = self.context, submission.job, submission.tasks
        files = context.broadcast({path.name: path.read_bytes() for path in submission.files.iterdir()})
        if (source := self.work.folders.get(submission.inputs[0])) is None:
            pairs = context.union([self._parsed(job, files, path) for path in submission.inputs])
        else:
            source = source.coalesce(tasks.mappers) if tasks.mappers else source
            pairs = source.mapPartitionsWithIndex(partial(spark_tasks.mapped, job, files))
        if tasks.reducers:
            pairs = pairs.repartitionAndSortWithinPartitions(tasks.reducers, spark_tasks.partition_of)
            lines = pairs.mapPartitionsWithIndex(partial(spark_tasks.reduced, job, files))
        else:
            lines = pairs.values()
        with self.following(submission.name):
            self.work.keep(submission.output, lines)
        files.unpersist()  # The driver's copy stays, in case a partition is lost and has to be made again.
        return {"id": context.applicationId}

    def _parsed(self, job: Any, files: Any, path: str) -> Any:
        lines = self.context.textFile(path, use_unicode=False)
        step = store_for(path).files(path)[0].size // lines.getNumPartitions()
        return lines.mapPartitionsWithIndex(partial(spark_tasks.parsed, job, files, path, step))

    @contextmanager
    def following(self, name: str) -> Iterator[None]:
        """For the Spark jobs made inside: show progress, cancel on an interrupt, and say why they fail."""
        from py4j.protocol import Py4JError
        from pyspark.errors import PySparkException

        context, tag, done = self.context, f"mr-tbp-{name}", threading.Event()

        def report() -> None:
            tracker, said = context.statusTracker(), None
            while not done.wait(_PROGRESS_SECONDS):
                for stage in filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds()[:1])):
                    if said != (said := (stage.stageId, stage.numCompletedTasks, stage.numTasks)):
                        _log.info("%s: stage %d, %d of %d tasks", name, *said, extra={"transient": True})

        reporter = threading.Thread(target=report, daemon=True)
        context.addJobTag(tag)
        reporter.start()
        try:
            yield
        except KeyboardInterrupt:
            context.cancelJobsWithTag(tag)
            raise
        except (Py4JError, PySparkException) as error:
            raise failure(name, _cause(str(error).splitlines(keepends=True))) from None
        finally:
            done.set()
            reporter.join()
            context.removeJobTag(tag)

    def close(self) -> None:
        if not self.session and not self._starting.exception():
            self._starting.result().stop()
        self._scratch.close()


class SparkWork(Work):
    """A folder is a cached RDD of lines, and a part is a partition."""

    durable = False

    def __init__(self, runner: Spark, given: str | None) -> None:
        if given and not is_remote(given):
            Path(given).mkdir(parents=True, exist_ok=True)
        super().__init__(None if is_remote(given) else given)
        self.runner, self._files = runner, FileWork(given) if given and is_remote(given) else None
        self.folders: dict[str, Any] = {}
        self._sizes: dict[str, list[int]] = {}

    def keep(self, folder: str, lines: Any) -> None:
        from pyspark import StorageLevel

        self.folders[folder] = lines.setName(folder).persist(StorageLevel.MEMORY_AND_DISK)
        self._sizes[folder] = lines.mapPartitions(spark_tasks.size).collect()

    def put(self, folder: Path) -> str:
        context, name = self.runner.context, self.new_name(folder.name)
        paths = sorted(folder.iterdir())
        if self.runner.here or self._files:
            place = self._files.put(folder) if self._files else str(folder)
            named = context.parallelize([f"{place}/{path.name}" for path in paths], len(paths))
            self.folders[name] = named.flatMap(spark_tasks.read_lines)
        else:  # Other machines cannot read the driver's disk.
            each = (context.parallelize(path.read_bytes().splitlines(), 1) for path in paths)
            self.folders[name] = context.union(list(each))
        return name

    def sizes(self, folder: str) -> dict[str, int]:
        return {f"part-{place:05}": size for place, size in enumerate(self._sizes[folder])}

    def lines(self, folder: str) -> Iterator[bytes]:
        with self.runner.following(folder.split("/")[1]):
            yield from self.folders[folder].toLocalIterator(prefetchPartitions=True)

    def first_lines(self, folder: str, part: str) -> Generator[bytes, None, None]:
        context, start = self.runner.context, 0
        while True:
            some = partial(spark_tasks.stretch, start, stop := 2 * start + 2)
            with self.runner.following(folder.split("/")[1]):
                lines = context.runJob(self.folders[folder], some, [int(part.removeprefix("part-"))])
            yield from lines
            if len(lines) < stop - start:
                return
            start = stop

    def discard(self, folder: str, now: bool = False) -> None:
        for name in [name for name in self.folders if name.startswith(folder)]:
            self.folders.pop(name).unpersist()

    def close(self, runs: list[str]) -> None:
        self._scratch.close()
        if self._files:
            self._files.close([self._files.name])
        if self.runner.session:
            self.discard("")


def _cause(lines: list[str]) -> str:
    """The first Python traceback, or else Spark's own message."""
    for start, line in enumerate(lines):
        if line.rstrip().endswith("Traceback (most recent call last):"):
            stop = next((i for i in range(start + 1, len(lines)) if not lines[i].startswith(" ")), len(lines))
            return "".join(lines[start + 1 : stop + 2])
    return "".join(lines[:25])
