"""Read-only and full file systems, in a mount namespace of the test's own."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import mr_tbp
from tests.jobs import CLUSTER_ROUNDS, assert_same_truths, script
from tests.support import mr_tbp_command

pytestmark = pytest.mark.cluster
UNSHARE = "unshare", "--mount", *(["--map-current-user", "--keep-caps"] if os.geteuid() else [])


def test_tasks_of_a_read_only_install_compile_in_the_first_round_alone(hadoop, claims, reference, tmp_path):
    """Each task logs whether it saved a kernel."""
    (kernels := Path(f"/tmp/mr-tbp-kernels-{os.getuid()}")).mkdir(0o700, exist_ok=True)
    (fresh := tmp_path / "kernels").mkdir(0o700)
    install = Path(mr_tbp.__file__).parent, Path(sys.prefix)
    locking = "".join(f"mount --bind -o ro {path} {path} && test ! -w {path} &&\n" for path in install)
    inner = script(
        tmp_path / "task",
        f"""{locking} mount --bind {fresh} {kernels} || exit
        find {kernels} -name "*.nbc" >before
        {sys.executable} "$@"
        status=$?
        echo "$mapreduce_job_id $1 $(find {kernels} -name "*.nbc" | grep -cvxFf before)" >>{tmp_path}/log
        exit $status""",
    )
    python = script(tmp_path / "python", f'exec {shlex.join(UNSHARE)} {inner} "$@"')
    flags = "--runner", "hadoop", "--python", python
    mr_tbp_command("fit", claims, "-o", tmp_path / "out", *CLUSTER_ROUNDS, *flags)
    assert_same_truths(tmp_path / "out", reference)
    compiled = {}
    for job, name, count in map(str.split, (tmp_path / "log").read_text().splitlines()):
        if name == "round_job.py":
            compiled[job] = compiled.get(job, False) or count != "0"
    assert list(compiled.values()) == [True, False]


def test_a_full_disk_is_named_and_leaves_the_earlier_output_whole(claims, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    fit = f"{sys.executable} -m mr_tbp fit {claims} -o {disk}/out"
    spill = f"import mr_tbp; mr_tbp.TBP(runner_options={{'memory': 0}}).fit('{claims}')"
    steps = f"""mount -t tmpfs -o size=2m none {disk} && {fit} --model median || exit
        cp -r {disk}/out before
        head -c 2m /dev/zero >{disk}/filler
        {fit} 2>fit.log; echo $?
        diff -r before {disk}/out && echo same
        truncate -s -64k {disk}/filler
        TMPDIR={disk} {sys.executable} -c "{spill}" 2>spill.log"""
    done = subprocess.run([*UNSHARE, "sh", "-c", steps], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["1", "same"], done.stderr
    message = (tmp_path / "fit.log").read_text()
    assert "No space left on device. Its earlier files are unchanged" in message
    assert "Traceback" not in message
    assert f"could not spill claims to {disk}: No space left" in (tmp_path / "spill.log").read_text()
