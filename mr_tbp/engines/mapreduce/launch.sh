# Starts a task on a node: launch.sh job.py ARGUMENTS. The driver puts `python` and `errors` above.
# Hadoop tells the driver only that a task failed, so the reason is left in the work folder.

# A container's home and temporary folder are new each time, and the kernels should compile once.
kernels=/tmp/mr-tbp-kernels-$(id -u)
mkdir -m 700 "$kernels" 2>/dev/null
if [ -z "$NUMBA_CACHE_DIR" ] && [ -O "$kernels" ] && [ ! -h "$kernels" ]; then
    export NUMBA_CACHE_DIR="$kernels"
fi

log=$(mktemp) || exit 1
"$python" "$@" 2>"$log"
status=$?
if [ $status -ne 0 ]; then
    lacks=$("$python" -c '
import sys
if sys.version_info < (3, 11):
    print("is Python %d.%d, and mr-tbp needs 3.11 or later" % sys.version_info[:2])
else:
    from importlib.util import find_spec
    needed = "mr_tbp mrjob nanoarrow numpy numba polars scipy pybase64 distutils pipes".split()
    missing = [name for name in needed if not find_spec(name)]
    if missing:
        print("lacks the packages " + ", ".join(missing))
' 2>/dev/null) || lacks="does not exist or cannot run"
    if [ -n "$lacks" ]; then
        printf 'mr_tbp.errors.InputError: on node %s, %s %s. %s\n' "$(uname -n)" "$python" "$lacks" \
            "Install mr-tbp on every node, and name that Python with --python." >"$log"
    else
        echo "The task ended with status $status on node $(uname -n)." >>"$log"
    fi
    PATH=${HADOOP_HOME:-$HADOOP_COMMON_HOME}/bin:$PATH
    tail -c 20000 "$log" | hadoop fs -put - "$errors/$(date +%s)-$mapreduce_task_attempt_id" >&2
fi
cat "$log" >&2
rm -f "$log"
exit $status
