"""The streaming baseline: Flink SQL dropping repeats and counting each item's links. It needs apache-flink.

python benchmarks/flink_baseline.py FOLDER LEAST_DEGREE

FOLDER holds CSV files without a header. Only degrees of at least LEAST_DEGREE are printed, so output costs little.
"""

import logging
import os
import sys
from contextlib import suppress

from py4j.protocol import Py4JError
from pyflink.common import Configuration
from pyflink.java_gateway import get_gateway
from pyflink.table import EnvironmentSettings, TableEnvironment

SETTINGS = {
    "parallelism.default": str(os.cpu_count()),
    "pipeline.object-reuse": "true",
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.allow-latency": "1 s",
    "table.exec.mini-batch.size": "100000",
    "table.optimizer.agg-phase-strategy": "ONE_PHASE",  # a first phase finds few repeats, and takes more CPU time
    "jobmanager.bind-host": "127.0.0.1",
    "taskmanager.bind-host": "127.0.0.1",
    "rest.bind-address": "127.0.0.1",
}

if __name__ == "__main__":
    folder, least_degree = sys.argv[1].replace("'", "''"), int(sys.argv[2])
    os.environ.setdefault("JVM_ARGS", "-XX:+UseParallelGC -Xms2g")
    # Or PyFlink starts a server for Python functions, which this job lacks, and it listens on every interface.
    os.environ["_python_worker_execution_mode"] = "process"  # noqa: SIM112
    configuration = Configuration()
    for name, value in SETTINGS.items():
        configuration.set_string(name, value)
    flink = TableEnvironment.create(
        EnvironmentSettings.new_instance().in_streaming_mode().with_configuration(configuration).build()
    )
    flink.execute_sql(f"""create table events (person string, item string, seconds bigint, rating int)
        with ('connector' = 'filesystem', 'format' = 'csv', 'path' = '{folder}')""")
    flink.execute_sql("create table degrees (item string, degree bigint) with ('connector' = 'print')")
    flink.execute_sql(f"""insert into degrees
        select item, count(distinct person) from events group by item having count(distinct person) >= {least_degree}
    """).wait()
    # The JVM's time and memory count as this process's only once it has been waited for.
    logging.disable()  # py4j would complain of its going, once for each object
    with suppress(Py4JError):
        get_gateway().jvm.System.exit(0)
    os.wait()
