"""A real S3 server and a Spark standalone cluster, in a network namespace that has only loopback."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

from hadoop_conf import cluster

MASTER, KEY, READER = "spark://127.0.0.1:7077", "writer", "reader"
SEAWEED = shutil.which("weed", path=f"{cluster.DEFAULT_HOME}/seaweedfs/bin:{os.environ['PATH']}")


class Machine(cluster.Node):
    def __init__(self, home):
        super().__init__(home)
        self.enter = cluster.nsenter(self.isolate(*cluster.UNSHARE))
        (home / "hosts").write_text(f"127.0.0.1 localhost {os.uname().nodename}\n")
        self.env = {
            "AWS_ENDPOINT_URL": "http://127.0.0.1:8333",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": f"{KEY}-secret",
            "AWS_REGION": "us-east-1",
            "SPARK_HOME": find_spec("pyspark").submodule_search_locations[0],
            "PYSPARK_PYTHON": sys.executable,  # A session of the user's own would take the one on the PATH.
            "SPARK_LOCAL_IP": "127.0.0.1",
            "JAVA_TOOL_OPTIONS": f"-Djdk.net.hosts.file={home / 'hosts'} -XX:TieredStopAtLevel=1",
        }

    def command(self, *words, **env):
        return [*self.enter, "env", *(f"{k}={v}" for k, v in (self.env | env).items()), *map(str, words)]

    def python(self, *arguments, status=0, **env):
        done = subprocess.run(self.command(sys.executable, *arguments, **env), capture_output=True, text=True)
        assert done.returncode == status, done.stderr[-5000:]
        return done

    def mr_tbp(self, *arguments, **options):
        return self.python("-m", "mr_tbp", *arguments, **options)

    def s3(self, statement):
        """Runs it with `s3`, our own store."""
        self.python(
            "-c", f"from pathlib import Path\nfrom mr_tbp.io.remote.s3 import S3\ns3 = S3()\n{statement}"
        )

    def said(self, name, text):
        return text in (self.home / "logs" / f"{name}.log").read_text()

    def start_s3(self):
        """SeaweedFS checks signatures and rights."""
        rights = {KEY: ["Admin", "Read", "List", "Write"], READER: ["Read", "List"]}
        identities = [
            {
                "name": name,
                "credentials": [{"accessKey": name, "secretKey": f"{name}-secret"}],
                "actions": actions,
            }
            for name, actions in rights.items()
        ]
        (self.home / "s3.json").write_text(json.dumps({"identities": identities}))
        flags = "-ip=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=40"
        flags += ("-volume.port=8180",)  # Spark's master has 8080.
        flags += "-volume.minFreeSpace=0", f"-dir={self.home}", "-s3", f"-s3.config={self.home}/s3.json"
        self.spawn("s3", *self.enter, SEAWEED, "server", *flags)
        ready = "import boto3; s3 = boto3.client('s3')"
        ready += "; s3.list_buckets()['Buckets'] or s3.create_bucket(Bucket='crowd')"
        probe = self.command(
            sys.executable, "-c", f"{ready}; s3.put_object(Bucket='crowd', Key='up', Body=b'1')"
        )
        self.wait_until(lambda: not subprocess.run(probe, capture_output=True).returncode)

    def start_spark(self):
        """A master and two workers of one core."""
        spark = f"{self.env['SPARK_HOME']}/bin/spark-class"
        self.spawn(
            "master", *self.command(spark, "org.apache.spark.deploy.master.Master", "--host", "127.0.0.1")
        )
        self.wait_until(lambda: self.said("master", "ALIVE"))
        for name in "worker1", "worker2":
            flags = "--cores", 1, "--memory", "2g", "--work-dir", self.home / name
            self.spawn(name, *self.command(spark, "org.apache.spark.deploy.worker.Worker", *flags, MASTER))
        self.wait_until(
            lambda: all(self.said(name, "registered with master") for name in ("worker1", "worker2"))
        )
