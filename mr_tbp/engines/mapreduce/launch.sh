# Starts a task on a node: launch.sh job.py ARGUMENTS. The driver puts `python`, `errors` and `tools` above.
# Hadoop tells the driver only that a task failed, so the reason is left in the work folder.

# A container's home and temporary folder are new each time, and the kernels should compile once.
kernels=/tmp/mr-tbp-kernels-$(id -u)
mkdir -m 700 "$kernels" 2>/dev/null
if [ -z "$NUMBA_CACHE_DIR" ] && [ -O "$kernels" ] && [ ! -h "$kernels" ]; then
    export NUMBA_CACHE_DIR="$kernels"
fi

# Tasks run `hadoop fs`. Without Kerberos a container is the node manager's, and must say whose job it is.
export HADOOP_USER_NAME="$mapreduce_job_user_name"
export HADOOP_CLIENT_OPTS="-Xmx256m -XX:CompressedClassSpaceSize=64m -XX:ReservedCodeCacheSize=48m"
for folder in "$HADOOP_COMMON_HOME" "$HADOOP_HOME"; do
    [ -z "$folder" ] || PATH=$folder/bin:$PATH
done
export PATH="$PATH${tools:+:$tools}"

# Hadoop reads the task's status from its stderr, so that is copied and not held back.
log=$(mktemp) || exit 1
{ { "$python" "$@" 2>&1 >&3; echo $? >"$log.status"; } | tee "$log" >&2; } 3>&1
status=$(cat "$log.status") || status=1
if [ "$status" -ne 0 ]; then
    lacks=$("$python" -c '
import sys
if sys.version_info < (3, 11):
    print("is Python %d.%d, and mr-tbp needs 3.11 or later" % sys.version_info[:2])
else:
    from importlib.util import find_spec
    needed = "mr_tbp mrjob nanoarrow numpy numba polars rapidfuzz scipy pybase64 distutils pipes".split()
    missing = [name for name in needed if not find_spec(name)]
    if missing:
        print("lacks the packages " + ", ".join(missing))
' 2>>"$log") || lacks="does not exist or cannot run ($(tail -n 1 "$log"))"
    if [ -n "$lacks" ]; then
        printf 'mr_tbp.errors.InputError: on node %s, %s %s. %s\n' "$(uname -n)" "$python" "$lacks" \
            "Add --ship-env, or install mr-tbp on every node and name that Python with --python." >"$log"
    else
        echo "The task ended with status $status on node $(uname -n)." >>"$log"
    fi
    grep -v '^reporter:' "$log" | tail -c 20000 |
        hadoop fs -put - "$errors/$(date +%s)-$mapreduce_task_attempt_id" >&2
fi
rm -f "$log" "$log.status"
exit "$status"
