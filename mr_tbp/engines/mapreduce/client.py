"""The process that submits a job and follows it: `hadoop jar`."""

import os
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path


def follow(
    command: Sequence[str], env: dict[str, str], heard: Callable[[str], None], cwd: Path | None = None
) -> int:
    """Hands on each line that it prints. An interrupt ends it, with all that it started."""
    with subprocess.Popen(
        command,
        env=env,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        start_new_session=True,
    ) as client:
        assert client.stdout
        try:
            for line in client.stdout:
                heard(line)
        except BaseException:
            for number in signal.SIGTERM, signal.SIGKILL:
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(client.pid, number)
                    client.wait(10)
            for line in client.stdout:  # It may have submitted the job a moment ago.
                heard(line)
            raise
    return client.returncode
