"""Two machines in one: network namespaces joined to each other and to nothing else.

The first has the name node and the resource manager, and each has a data node and a node manager.
Their daemons, and so their tasks, see neither this checkout nor this Python.
"""

import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path

from hadoop_conf import cluster

ADDRESSES = {"node1": "10.77.0.1", "node2": "10.77.0.2"}
QUEUE = "crowd"
_HIDDEN = {
    Path(__file__).parents[2],
    Path(sysconfig.get_path("stdlib")),
    Path(sysconfig.get_path("purelib")),
    *Path(sys.base_prefix).glob("lib/libpython*.so.*"),
}
_CAPACITY = "yarn.scheduler.capacity"


def _settings(name):
    address = ADDRESSES[name]
    scheduler = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler"
    return {
        "core-site.xml": {"fs.defaultFS": "hdfs://node1:9000"},
        "hdfs-site.xml": {"dfs.datanode.hostname": name}
        | {f"dfs.datanode.{kind}address": f"{address}:0" for kind in ("", "ipc.", "http.")},
        "yarn-site.xml": {
            "yarn.resourcemanager.hostname": "node1",
            "yarn.nodemanager.hostname": name,
            "yarn.resourcemanager.scheduler.class": scheduler,
            "yarn.nodemanager.resource.memory-mb": 2 * 1536 + 2048,  # One task each, so both get work.
            "yarn.scheduler.maximum-allocation-mb": 4096,
        },
        # There is no default queue.
        "capacity-scheduler.xml": {
            f"{_CAPACITY}.root.queues": QUEUE,
            f"{_CAPACITY}.root.{QUEUE}.capacity": 100,
            f"{_CAPACITY}.maximum-am-resource-percent": 1,
            f"{_CAPACITY}.node-locality-delay": 0,
        },
    }


class _Bare(cluster.Node):
    def spawn(self, name, *command):
        if name == "nodemanager":
            hide = (
                f"mount -t tmpfs none {path}" if path.is_dir() else f"mount --bind /dev/null {path}"
                for path in sorted(_HIDDEN, reverse=True)
            )
            enter = cluster.nsenter(self.processes["namespace"].pid, "--uts")
            command = (
                *enter,
                "unshare",
                "--mount",
                "sh",
                "-c",
                f'{" && ".join(hide)} && exec "$@"',
                "sh",
                *command,
            )
        super().spawn(name, *command)


@contextmanager
def two_nodes(folder):
    """Gives the first node, whose `bin/hadoop` enters its namespace."""
    nodes = {name: _Bare(folder / name) for name in ADDRESSES}
    first, second = nodes.values()
    try:
        one = first.isolate(*cluster.UNSHARE, "--uts")
        two = second.isolate(*cluster.nsenter(one), "unshare", "--net", "--uts")
        link = "ip", "link", "add", "node1", "type", "veth", "peer", "name", "node2", "netns", str(two)
        subprocess.run([*cluster.nsenter(one), *link], check=True)
        for (name, node), holder in zip(nodes.items(), (one, two), strict=True):
            steps = f"hostname {name} && ip addr add {ADDRESSES[name]}/24 dev {name} && ip link set {name} up"
            subprocess.run([*cluster.nsenter(holder, "--uts"), "sh", "-c", steps], check=True)
            cluster.configure(node.home, cluster.jar_folders(), True, enter=cluster.entering(holder, "--uts"))
            hosts = "".join(f"{address} {host}\n" for host, address in ADDRESSES.items())
            (node.home / "etc/hadoop/hosts").write_text(f"127.0.0.1 localhost\n{hosts}")
            for site, values in _settings(name).items():
                cluster.override(node.home, site, values)
            # A task may start before the name node answers.
            cluster.override(node.home, "core-site.xml", {"ipc.client.connect.max.retries": 20})
        first.run(list(cluster.DAEMONS))
        second.run(["datanode", "nodemanager"])
        first.wait_for_nodes(2, yarn=True)
        yield first
    finally:
        for node in second, first:
            cluster.stop(node.home)
