"""The engine of every runner but the embedded one: mrjob jobs, and the driver's side of them.

    engine.py        the driver: submits the jobs, and checks what comes back
    sizing.py        how many tasks a job has
    *_job.py         the job classes, on job.py; round_job.py is the paper's Algorithm 2
    wire.py          how records are written as lines
    work.py          where the jobs' output is kept
    runner.py        how a job is started: in simulated.py, hadoop.py, emr.py and spark.py

A job's file runs alone as a script on the nodes, so its imports are absolute.
"""
