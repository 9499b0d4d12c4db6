"""Start or stop a single-node Hadoop that listens on loopback only.

    eval "$(mr-tbp hadoop start)"          HDFS; jobs run in the client's JVM
    eval "$(mr-tbp hadoop start --yarn)"   HDFS and YARN (Linux)
    mr-tbp hadoop stop

It runs the Hadoop in HADOOP_HOME if there is one, or else Apache's jars, which Maven fetches.
"""

import argparse
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

HERE = Path(__file__).resolve().parent
DEFAULT_HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mr-tbp-hadoop")
DAEMONS = {
    "namenode": "hdfs.server.namenode.NameNode",
    "datanode": "hdfs.server.datanode.DataNode",
    "resourcemanager": "yarn.server.resourcemanager.ResourceManager",
    "nodemanager": "yarn.server.nodemanager.NodeManager",
}
COMMANDS = {
    "fs": "fs.FsShell",
    "jar": "util.RunJar",
    "version": "util.VersionInfo",
    "job": "mapred.JobClient",
    "application": "yarn.client.cli.ApplicationCLI application",
    "node": "yarn.client.cli.NodeCLI",
    "dfsadmin": "hdfs.tools.DFSAdmin",
}


def jar_folders(profile: str | None = None) -> list[Path]:
    installed = Path(os.environ.get("HADOOP_HOME", os.devnull), "share", "hadoop")
    if (installed / "common").is_dir() and not profile:
        return [
            installed / part / lib for part in ("common", "hdfs", "yarn", "mapreduce") for lib in ("", "lib")
        ] + [installed / "tools" / "lib"]
    folder = DEFAULT_HOME / ("jars" if not profile else f"jars-{profile}")
    if not folder.exists():
        if not shutil.which("mvn"):
            sys.exit("Set HADOOP_HOME to a Hadoop, or install Maven, which then fetches Apache's.")
        print("Fetching Hadoop's jars with Maven (first use only)", file=sys.stderr)
        draft = folder.with_suffix(".draft")
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={draft}"]
        profiles = [f"-P{profile}"] if profile else []
        subprocess.run(
            ["mvn", "-B", "-q", "-f", HERE / "pom.xml", *profiles, *goal], stdout=sys.stderr, check=True
        )
        draft.rename(folder)
    return [folder]


def configure(home: Path, jars: list[Path], yarn: bool = False, port: int = 9000, enter: str = "") -> None:
    """Make `home` a HADOOP_HOME: the settings, the streaming jar, and a `bin/hadoop` that starts Java.

    `enter` is shell code that may set $enter to a command to run Java with.
    """
    conf = home / "etc" / "hadoop"
    for folder in conf, home / "bin", home / "logs", home / "share" / "hadoop" / "tools" / "lib":
        folder.mkdir(parents=True, exist_ok=True)
    home.chmod(0o700)
    for page in "hdfs", "datanode", "static":  # Maven has no web pages, but the daemons need the folders.
        (conf / "webapps" / page).mkdir(parents=True, exist_ok=True)
    # Java then knows this machine's name as loopback, and asks no name server.
    (conf / "hosts").write_text(f"127.0.0.1 localhost {os.uname().nodename}\n")
    java = [
        f"-Djdk.net.hosts.file={conf / 'hosts'}",
        "-Djava.net.preferIPv4Stack=true",
        "--add-opens=java.base/java.lang=ALL-UNNAMED",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
    ]
    classpath = [f"{folder}/*" for folder in jars]
    cores = os.cpu_count() or 1
    blanks = {
        "HOME": home,
        "PORT": port,
        "FRAMEWORK": "yarn" if yarn else "local",
        "CLASSPATH": ",".join(classpath),
        "JAVA": " ".join(java),
        "CORES": cores,
        "MEMORY": 2 * 1536 + 4096 * max(2, min(cores, 8)),
    }
    for template in [*HERE.glob("*-site.xml"), HERE / "log4j.properties"]:
        text = template.read_text()
        for name, value in blanks.items():
            text = text.replace(f"@{name}@", str(value))
        (conf / template.name).write_text(text)
    streaming = next(jar for folder in jars for jar in folder.glob("hadoop-streaming-*.jar"))
    shutil.copy(streaming, home / "share" / "hadoop" / "tools" / "lib")
    java_home = Path(os.environ.get("JAVA_HOME") or Path(shutil.which("java") or "java").resolve().parents[1])
    command = shlex.join([str(java_home / "bin" / "java"), *java, "-cp", ":".join([str(conf), *classpath])])
    cases = "".join(f"  {word}) main='org.apache.hadoop.{main}' ;;\n" for word, main in COMMANDS.items())
    (home / "bin" / "hadoop").write_text(
        f"#!/bin/sh\nexport JAVA_HOME={shlex.quote(str(java_home))}\n"
        f"export HADOOP_HOME={home} HADOOP_CONF_DIR={conf}\n"
        f'case "$1" in\n{cases}  *) main="$1" ;;\nesac\nshift\nenter=\n{enter}\n'
        f'exec $enter {command} $HADOOP_CLIENT_OPTS $main "$@"\n'
    )
    (home / "bin" / "hadoop").chmod(0o755)


def override(home: Path, site: str, settings: dict[str, object]) -> None:
    """Add to a file such as yarn-site.xml, in which the last value of a name holds."""
    path = home / "etc" / "hadoop" / site
    text = path.read_text() if path.exists() else "<configuration></configuration>"
    added = "".join(f"<property><name>{k}</name><value>{v}</value></property>" for k, v in settings.items())
    path.write_text(text.replace("</configuration>", f"{added}</configuration>"))


class Node:
    """The processes of one machine. Their ids are kept in `home`, for `stop`."""

    def __init__(self, home: Path) -> None:
        self.home, self.processes = home, dict[str, subprocess.Popen[bytes]]()
        (home / "logs").mkdir(parents=True, exist_ok=True)

    def spawn(self, name: str, *command: str | Path) -> None:
        with (self.home / "logs" / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                cwd=self.home,
            )
        marks = {process.pid: birth(process.pid) for process in self.processes.values()}
        (self.home / "processes.json").write_text(json.dumps(marks))

    def hadoop(self, *arguments: str) -> str:
        return subprocess.run(
            [self.home / "bin" / "hadoop", *arguments], capture_output=True, text=True
        ).stdout

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 300
        while not ready():
            ended = [name for name, process in self.processes.items() if process.poll() is not None]
            if ended or time.monotonic() > deadline:
                sys.exit(f"The {' and '.join(ended) or 'cluster'} did not start; see {self.home / 'logs'}")
            time.sleep(0.5)

    def isolate(self, *unshare: str) -> int:
        """Make a network namespace that has only loopback. Gives the process that holds it."""
        self.spawn("namespace", *unshare, "sh", "-c", "ip link set lo up && echo up && exec sleep infinity")
        self.wait_until(lambda: (self.home / "logs" / "namespace.log").read_text() == "up\n")
        return self.processes["namespace"].pid

    def run(self, daemons: list[str]) -> None:
        if "namenode" in daemons and not (self.home / "data" / "dfs" / "name" / "current").exists():
            self.hadoop(f"org.apache.hadoop.{DAEMONS['namenode']}", "-format", "-nonInteractive")
        for name in daemons:
            self.spawn(name, self.home / "bin" / "hadoop", f"org.apache.hadoop.{DAEMONS[name]}")

    def wait_for_nodes(self, count: int, yarn: bool) -> None:
        self.wait_until(
            lambda: (
                f"Live datanodes ({count})" in (report := self.hadoop("dfsadmin", "-report"))
                and "Safe mode is ON" not in report
            )
        )
        self.wait_until(lambda: not yarn or self.hadoop("node", "-list").count("RUNNING") == count)


# Others than root need a user namespace to make a network namespace in.
UNSHARE = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"])]


def nsenter(holder: int, *more: str) -> list[str]:
    user = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
    return ["nsenter", "--target", str(holder), "--net", *user, *more]


def entering(holder: int, *more: str) -> str:
    """For `configure`: `bin/hadoop` enters the namespace, unless it is called from there."""
    return f'[ /proc/self/ns/net -ef /proc/{holder}/ns/net ] || enter="{" ".join(nsenter(holder, *more))}"'


def start(home: Path, yarn: bool, port: int, settings: dict[str, dict[str, object]] | None = None) -> None:
    if running(home):
        sys.exit(f"A cluster is running in {home}; stop it first.")
    jars, node = jar_folders(), Node(home)
    try:
        configure(home, jars, yarn, port, entering(node.isolate(*UNSHARE)) if yarn else "")
        for site, values in (settings or {}).items():
            override(home, site, values)
        node.run(list(DAEMONS)[: 4 if yarn else 2])
        node.wait_for_nodes(1, yarn)
    except BaseException:
        stop(home)
        raise


def birth(pid: int | str) -> str:
    """Tells a process from a later one with its id. Empty once it has ended."""
    state = subprocess.run(
        ["ps", "-o", "stat=,lstart=", "-p", str(pid)], capture_output=True, text=True
    ).stdout
    return "" if state.strip()[:1] in ("", "Z") else state.split(None, 1)[1].strip()


def running(home: Path) -> list[int]:
    record = home / "processes.json"
    marks = json.loads(record.read_text()) if record.exists() else {}
    return [int(pid) for pid, mark in marks.items() if mark and birth(pid) == mark]


def stop(home: Path) -> None:
    """HDFS's files stay in `home`."""
    for number in signal.SIGTERM, signal.SIGKILL:
        for pid in running(home):
            with suppress(ProcessLookupError):
                os.kill(pid, number)
        # A node manager ends its containers at once, and then waits in vain for the resource manager.
        deadline = time.monotonic() + 6
        while running(home) and time.monotonic() < deadline:
            time.sleep(0.2)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["start", "stop"])
    parser.add_argument("--yarn", action="store_true", help="run YARN too, in a network namespace")
    parser.add_argument(
        "--home", type=Path, default=DEFAULT_HOME / "node", help="for settings, data and logs"
    )
    parser.add_argument("--port", type=int, default=9000, help="the name node's")
    options = parser.parse_args(arguments)
    home = options.home.resolve()
    if options.action == "stop":
        return stop(home)
    if not shutil.which("java") and "JAVA_HOME" not in os.environ:
        sys.exit("Hadoop needs Java 17; set JAVA_HOME, or put it on the PATH.")
    if any(shlex.quote(str(path)) != str(path) for path in (home, *jar_folders())):
        sys.exit("Hadoop cannot run from a folder with spaces or quotes in its path.")
    start(home, options.yarn, options.port)
    return print(f"export HADOOP_HOME={home}")


if __name__ == "__main__":
    main()
