BEGIN TRANSACTION;
CREATE TABLE taskmill_counts (
    -- Triggers note every change of status here, so that statistics never read the jobs.
    -- Rows are summed into periods of ten seconds, and after an hour into period 0.
    period bigint NOT NULL,
    queue text NOT NULL,
    task text NOT NULL,
    status text NOT NULL,
    detail text NOT NULL,
    change bigint NOT NULL,
    entered bigint NOT NULL,
    waited float8 NOT NULL,
    folded smallint NOT NULL DEFAULT 0
);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','echo','ready','',3,9,0.0,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','fail_once','ready','',0,2,0.0,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','hang_once','ready','',0,1,0.0,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','echo','held','dependency',0,1,0.0,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','echo','running','',1,5,2.27272510528564453125e-02,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','fail_once','running','',0,2,1.2418270111083984375e-02,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','hang_once','running','',0,1,8.941173553466796875e-03,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','echo','completed','',1,1,0.0,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','echo','completed','unique',1,1,0.0,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','fail_once','failed','ValueError',1,1,0.0,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','echo','failed','DependencyFailed',1,1,0.0,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','hang_once','timed_out','JobTimeout',1,1,0.0,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','fail_once','delayed','',1,1,0.0,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','echo','suspect','',1,1,0.0,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','echo','cancelled','',1,1,0.0,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','echo','unrouted','',1,1,0.0,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','echo','delayed','',1,1,0.0,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','read_parents','held','dependency',1,1,0.0,1);
INSERT INTO "taskmill_counts" VALUES(1799172160,'default','echo','held','group',1,2,0.0,1);
CREATE TABLE taskmill_edges (
    child text NOT NULL,
    ordinal integer NOT NULL,
    parent text NOT NULL,
    -- needs (its result), follows (a rerun) or mirrors (a duplicate by key).
    kind text NOT NULL,
    pending smallint NOT NULL DEFAULT 1,
    PRIMARY KEY (child, ordinal)
);
INSERT INTO "taskmill_edges" VALUES('6645669e14b476b3d2daa099',0,'6645669e145976b3d2daa099','needs',1);
INSERT INTO "taskmill_edges" VALUES('6645669e3a2856b3d2daa099',0,'6645669e12e816b3d2daa099','needs',0);
INSERT INTO "taskmill_edges" VALUES('6645669e3a2856b3d2daa099',1,'6645669e397116b3d2daa099','needs',1);
CREATE TABLE taskmill_errors (
    job_id text NOT NULL,
    attempt integer NOT NULL,
    started_at float8,
    failed_at float8 NOT NULL,
    worker text,
    error text NOT NULL
);
INSERT INTO "taskmill_errors" VALUES('6645669e145976b3d2daa099',1,1.79917216660987162586e+09,1.79917216661312079429e+09,'host-9825-5797cce2','["ValueError","the first attempt fails","Traceback (most recent call last):\n  File \"attempt.py\", line 28, in run_attempt\n    value = await job._fn(*job._args)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"tasks.py\", line 18, in fail_once\n    raise ValueError(\"the first attempt fails\")\nValueError: the first attempt fails\n"]');
INSERT INTO "taskmill_errors" VALUES('6645669e148676b3d2daa099',1,1.79917216660987162586e+09,1.79917216666651129724e+09,'host-9825-5797cce2','["JobTimeout","hang_once did not finish within 0.05 s","Traceback (most recent call last):\n  File \"attempt.py\", line 28, in run_attempt\n    value = await job._fn(*job._args)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"tasks.py\", line 25, in hang_once\n    await asyncio.Event().wait()\n  File \"locks.py\", line 213, in wait\n    await fut\nasyncio.exceptions.CancelledError\n\nThe above exception was the direct cause of the following exception:\n\ntaskmill._core.errors.JobTimeout: hang_once did not finish within 0.05 s\n"]');
INSERT INTO "taskmill_errors" VALUES('6645669e2540f6b3d2daa099',1,1.79917216667222309113e+09,1.79917216667372369771e+09,'host-9825-5797cce2','["ValueError","the first attempt fails","Traceback (most recent call last):\n  File \"attempt.py\", line 28, in run_attempt\n    value = await job._fn(*job._args)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"tasks.py\", line 18, in fail_once\n    raise ValueError(\"the first attempt fails\")\nValueError: the first attempt fails\n"]');
INSERT INTO "taskmill_errors" VALUES('6645669e369e76b3d2daa099',1,1.7991721667414681911e+09,1.79917216674275565147e+09,'dead-worker','["WorkerLost","the worker that held this job died or froze; that makes 1 times",""]');
INSERT INTO "taskmill_errors" VALUES('6645669e369e76b3d2daa099',2,1799172166.74392,1.79917216674445557596e+09,'dead-worker','["WorkerLost","the worker that held this job died or froze; that makes 2 times",""]');
CREATE TABLE taskmill_jobs (
    id text NOT NULL PRIMARY KEY,
    task text NOT NULL,
    queue text NOT NULL,
    -- Waiting: unrouted (submitted by name), held, delayed, ready, suspect (of killing workers).
    -- Then running, and finally completed, failed, timed_out or cancelled.
    status text NOT NULL,
    -- Why it is held, the type of its error, or 'unique' while a completed job keeps its key.
    detail text NOT NULL DEFAULT '',
    owner text,
    -- The fence: it changes whenever the job gains or loses an owner.
    token integer NOT NULL DEFAULT 0,
    -- Minus the priority, so that one ascending index gives the order of claims.
    urgency integer NOT NULL,
    sort_key float8 NOT NULL,
    cost float8 NOT NULL,
    submitted_at float8 NOT NULL,
    due_at float8 NOT NULL,
    started_at float8,
    finished_at float8,
    unique_for float8,
    cost_class integer NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    retries_used integer NOT NULL DEFAULT 0,
    crashes integer NOT NULL DEFAULT 0,
    group_limit integer NOT NULL,
    -- In its group: 0 not in line, 1 in line, 2 has a place.
    place smallint NOT NULL,
    holds_key smallint NOT NULL,
    abort_requested smallint NOT NULL DEFAULT 0,
    job_key text,
    group_name text,
    parent_id text,
    options text,
    headers text,
    -- JSON: [args, kwargs]. A large one is in taskmill_payloads instead.
    payload text,
    -- JSON: the result, or the error as [type, message, traceback].
    outcome text
);
INSERT INTO "taskmill_jobs" VALUES('6645669e12e816b3d2daa099','echo','default','completed','',NULL,2,0,1.79917216659554052345e+09,1.0,1.79917216659554052345e+09,1.79917216659554052345e+09,1.79917216660706043244e+09,1.79917216661087608336e+09,NULL,0,1,0,0,1,0,0,0,NULL,NULL,NULL,NULL,NULL,'[["completed","2024-02-29"],{}]','["completed","2024-02-29",0]');
INSERT INTO "taskmill_jobs" VALUES('6645669e13f816b3d2daa099','echo','default','completed','unique',NULL,2,0,1.7991721665987033844e+09,1.0,1.7991721665987033844e+09,1.7991721665987033844e+09,1.79917216660706043244e+09,1.79917216661087608336e+09,1.0e+15,0,1,0,0,1,0,1,0,'kept',NULL,NULL,NULL,NULL,'[["keeps its key"],{}]','["keeps its key",null,0]');
INSERT INTO "taskmill_jobs" VALUES('6645669e145976b3d2daa099','fail_once','default','failed','ValueError',NULL,2,0,1.79917216660021877291e+09,1.0,1.79917216660021877291e+09,1.79917216660021877291e+09,1.79917216660987162586e+09,1.799172166613243103e+09,NULL,0,1,0,0,1,0,0,0,NULL,NULL,NULL,NULL,NULL,'[["failed"],{}]','["ValueError","the first attempt fails","Traceback (most recent call last):\n  File \"attempt.py\", line 28, in run_attempt\n    value = await job._fn(*job._args)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"tasks.py\", line 18, in fail_once\n    raise ValueError(\"the first attempt fails\")\nValueError: the first attempt fails\n"]');
INSERT INTO "taskmill_jobs" VALUES('6645669e148676b3d2daa099','hang_once','default','timed_out','JobTimeout',NULL,2,0,1.79917216660093045232e+09,1.0,1.79917216660093045232e+09,1.79917216660093045232e+09,1.79917216660987162586e+09,1.79917216666654419896e+09,NULL,0,1,0,0,1,0,0,0,NULL,NULL,NULL,NULL,NULL,'[["timed out"],{}]','["JobTimeout","hang_once did not finish within 0.05 s","Traceback (most recent call last):\n  File \"attempt.py\", line 28, in run_attempt\n    value = await job._fn(*job._args)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"tasks.py\", line 25, in hang_once\n    await asyncio.Event().wait()\n  File \"locks.py\", line 213, in wait\n    await fut\nasyncio.exceptions.CancelledError\n\nThe above exception was the direct cause of the following exception:\n\ntaskmill._core.errors.JobTimeout: hang_once did not finish within 0.05 s\n"]');
INSERT INTO "taskmill_jobs" VALUES('6645669e14b476b3d2daa099','echo','default','failed','DependencyFailed',NULL,1,0,1.79917216660174798968e+09,1.0,1.79917216660174798968e+09,1.79917216660174798968e+09,NULL,1.79917216661725831031e+09,NULL,0,0,0,0,1,0,0,0,NULL,NULL,NULL,NULL,NULL,'[["failed for its parent"],{}]','["DependencyFailed","it depends on job 6645669e145976b3d2daa099 of fail_once, which ended as failed (ValueError)",""]');
INSERT INTO "taskmill_jobs" VALUES('6645669e2540f6b3d2daa099','fail_once','default','delayed','',NULL,2,0,1.79917216666945767398e+09,1.0,1.79917216666945767398e+09,1.79925856667391443257e+09,1.79917216667222309113e+09,NULL,NULL,0,1,1,0,1,0,0,0,NULL,NULL,NULL,'{"chosen":{"backoff":86400.0,"retries":1}}',NULL,'[["in backoff"],{}]',NULL);
INSERT INTO "taskmill_jobs" VALUES('6645669e369e76b3d2daa099','echo','default','suspect','',NULL,4,0,1.79917216674058127404e+09,1.0,1.79917216674058127404e+09,1.79917216674447464947e+09,1799172166.74392,NULL,NULL,0,2,0,2,1,0,0,0,NULL,NULL,NULL,NULL,NULL,'[["suspect"],{}]',NULL);
INSERT INTO "taskmill_jobs" VALUES('6645669e37bfd6b3d2daa099','echo','default','running','','dead-worker',1,0,1.7991721667457084656e+09,1.0,1.7991721667457084656e+09,1.7991721667457084656e+09,1.79917216674659514422e+09,NULL,NULL,0,1,0,0,1,0,0,0,NULL,NULL,NULL,NULL,NULL,'[["running"],{}]',NULL);
INSERT INTO "taskmill_jobs" VALUES('6645669e38ce66b3d2daa099','echo','default','cancelled','',NULL,1,0,1.79917216674962663651e+09,1.0,1.79917216674962663651e+09,1.79917216674962663651e+09,NULL,1.79917216675091814993e+09,NULL,0,0,0,0,1,0,0,0,NULL,NULL,NULL,NULL,NULL,'[["cancelled"],{}]',NULL);
INSERT INTO "taskmill_jobs" VALUES('6645669e397116b3d2daa099','echo','default','ready','',NULL,0,-3,1.79917216675211691853e+09,1.0,1.79917216675211691853e+09,1.79917216675211691853e+09,NULL,NULL,NULL,0,0,0,0,1,0,0,0,NULL,NULL,NULL,NULL,NULL,'[["ready"],{}]',NULL);
INSERT INTO "taskmill_jobs" VALUES('6645669e3996c6b3d2daa099','echo','default','ready','',NULL,0,0,1.79917216675273132324e+09,1.0,1.79917216675273132324e+09,1.79917216675273132324e+09,NULL,NULL,NULL,0,0,0,0,1,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "taskmill_jobs" VALUES('6645669e39d106b3d2daa099','echo','default','unrouted','',NULL,0,0,1.79917216675363039971e+09,1.0,1.79917216675363039971e+09,1.79917216675363039971e+09,NULL,NULL,NULL,0,0,0,0,1,0,0,0,NULL,NULL,NULL,'{"by_name":[{},{}]}',NULL,'[["by name","2024-02-29"],{}]',NULL);
INSERT INTO "taskmill_jobs" VALUES('6645669e39f866b3d2daa099','echo','default','delayed','',NULL,0,0,1.79917216675426936151e+09,1.0,1.79917216675426936151e+09,32472144000.0,NULL,NULL,NULL,0,0,0,0,1,0,0,0,NULL,NULL,NULL,NULL,NULL,'[["delayed"],{}]',NULL);
INSERT INTO "taskmill_jobs" VALUES('6645669e3a2856b3d2daa099','read_parents','default','held','dependency',NULL,0,0,1.7991721667550952435e+09,1.0,1.7991721667550952435e+09,1.7991721667550952435e+09,NULL,NULL,NULL,0,0,0,0,1,0,0,0,NULL,NULL,NULL,NULL,NULL,'[["dependant"],{}]',NULL);
INSERT INTO "taskmill_jobs" VALUES('6645669e3a5c36b3d2daa099','echo','default','ready','',NULL,0,0,1.79917216675588607791e+09,1.0,1.79917216675588607791e+09,1.79917216675588607791e+09,NULL,NULL,NULL,0,0,0,0,1,2,0,0,NULL,'tenant',NULL,NULL,NULL,'[["first in group"],{}]',NULL);
INSERT INTO "taskmill_jobs" VALUES('6645669e3a5c46b3d2daa099','echo','default','held','group',NULL,0,0,1.79917216675588703157e+09,1.0,1.79917216675588703157e+09,1.79917216675588607791e+09,NULL,NULL,NULL,0,0,0,0,1,1,0,0,NULL,'tenant',NULL,NULL,NULL,'[["second in group"],{}]',NULL);
CREATE TABLE taskmill_payloads (job_id text NOT NULL PRIMARY KEY, body text NOT NULL);
INSERT INTO "taskmill_payloads" VALUES('6645669e3996c6b3d2daa099','[["large"],{"padding":"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"}]');
CREATE TABLE taskmill_progress (job_id text NOT NULL PRIMARY KEY, progress text NOT NULL);
INSERT INTO "taskmill_progress" VALUES('6645669e145976b3d2daa099','[1,2,"halfway"]');
INSERT INTO "taskmill_progress" VALUES('6645669e2540f6b3d2daa099','[1,2,"halfway"]');
CREATE TABLE taskmill_queues (
    name text NOT NULL PRIMARY KEY,
    paused smallint NOT NULL DEFAULT 0,
    ordering text NOT NULL DEFAULT 'fifo',
    running_limit integer,
    rate_starts integer,
    rate_period float8
);
INSERT INTO "taskmill_queues" VALUES('limited',1,'lifo',3,10,60.0);
CREATE TABLE taskmill_resizes (
    worker text NOT NULL,
    queue text NOT NULL,
    slots integer NOT NULL,
    PRIMARY KEY (worker, queue)
);
CREATE TABLE taskmill_routes (task text NOT NULL PRIMARY KEY, queue text NOT NULL);
INSERT INTO "taskmill_routes" VALUES('moved','limited');
CREATE TABLE taskmill_schedules (
    name text NOT NULL PRIMARY KEY,
    task text NOT NULL,
    cron text,
    timezone text NOT NULL,
    every float8,
    overlap smallint NOT NULL,
    declared smallint NOT NULL,
    payload text NOT NULL,
    paused smallint NOT NULL DEFAULT 0,
    next_at float8 NOT NULL,
    last_at float8,
    last_job text
);
INSERT INTO "taskmill_schedules" VALUES('nightly','echo','0 3 * * *','Europe/Paris',NULL,0,0,'[["tick"],{}]',1,1799200800.0,NULL,NULL);
CREATE TABLE taskmill_signals (n integer PRIMARY KEY, kind text NOT NULL, subject text NOT NULL);
CREATE TABLE taskmill_starts (
    -- Starts are summed into slices of the rate's period, so that a large quota takes few rows.
    queue text NOT NULL,
    slice bigint NOT NULL,
    last_at float8 NOT NULL,
    jobs integer NOT NULL,
    PRIMARY KEY (queue, slice)
);
CREATE TABLE taskmill_store (version integer NOT NULL);
INSERT INTO "taskmill_store" VALUES(1);
CREATE TABLE taskmill_workers (
    id text NOT NULL PRIMARY KEY,
    host text NOT NULL,
    pid integer NOT NULL,
    tasks text NOT NULL,
    slots text NOT NULL,
    started_at float8 NOT NULL,
    seen_at float8 NOT NULL,
    lease float8 NOT NULL,
    ended_at float8
);
INSERT INTO "taskmill_workers" VALUES('host-9825-5797cce2','host',9825,'["echo","fail_once","hang_once","read_parents"]','{"default":16}',1.79917216659213566776e+09,1.79917216661585545539e+09,30.0,1.79917216669008135795e+09);
INSERT INTO "taskmill_workers" VALUES('dead-worker','host',1,'[]','{}',1799172166.73977,1799172166.73977,30.0,NULL);
CREATE INDEX taskmill_ready ON taskmill_jobs (queue, task, urgency, sort_key, id) WHERE status = 'ready';
CREATE INDEX taskmill_delayed ON taskmill_jobs (due_at) WHERE status = 'delayed';
CREATE INDEX taskmill_owned ON taskmill_jobs (owner, queue) WHERE owner IS NOT NULL;
CREATE INDEX taskmill_aborting ON taskmill_jobs (abort_requested) WHERE abort_requested = 1;
CREATE INDEX taskmill_at_rest ON taskmill_jobs (status, task, queue, detail, id)
    WHERE (status || '') NOT IN ('ready', 'running');
CREATE UNIQUE INDEX taskmill_key_holders ON taskmill_jobs (job_key, task) WHERE holds_key = 1;
CREATE INDEX taskmill_keys ON taskmill_jobs (job_key, id) WHERE job_key IS NOT NULL;
CREATE INDEX taskmill_kept_keys ON taskmill_jobs ((finished_at + unique_for)) WHERE detail = 'unique';
CREATE INDEX taskmill_groups ON taskmill_jobs (group_name, place, submitted_at, id) WHERE place <> 0;
CREATE INDEX taskmill_children ON taskmill_jobs (parent_id)
    WHERE parent_id IS NOT NULL AND finished_at IS NULL;
CREATE INDEX taskmill_edges_by_parent ON taskmill_edges (parent, child, ordinal);
CREATE INDEX taskmill_pending_edges ON taskmill_edges (child) WHERE pending = 1;
CREATE INDEX taskmill_errors_by_job ON taskmill_errors (job_id, attempt);
CREATE UNIQUE INDEX taskmill_counts_by_period ON taskmill_counts (period, queue, task, status, detail);
CREATE TRIGGER taskmill_count_insert AFTER INSERT ON taskmill_jobs BEGIN
    INSERT INTO taskmill_counts
    VALUES (CAST(strftime('%s', 'now') AS integer) / 10 * 10, new.queue, new.task, new.status, new.detail,
            1, 1, 0, 1)
    ON CONFLICT (period, queue, task, status, detail) DO UPDATE
    SET change = change + excluded.change, entered = entered + excluded.entered, waited = waited + excluded.waited;
END;
CREATE TRIGGER taskmill_count_update AFTER UPDATE OF queue, status, detail ON taskmill_jobs
WHEN old.status <> new.status OR old.queue <> new.queue OR old.detail <> new.detail BEGIN
    INSERT INTO taskmill_counts
    VALUES (CAST(strftime('%s', 'now') AS integer) / 10 * 10, old.queue, old.task, old.status, old.detail,
            -1, 0, 0, 1)
    ON CONFLICT (period, queue, task, status, detail) DO UPDATE
    SET change = change + excluded.change, entered = entered + excluded.entered, waited = waited + excluded.waited;
    INSERT INTO taskmill_counts
    VALUES (CAST(strftime('%s', 'now') AS integer) / 10 * 10, new.queue, new.task, new.status, new.detail,
            1, old.status <> new.status, CASE new.status WHEN 'running' THEN new.started_at - new.due_at ELSE 0 END, 1)
    ON CONFLICT (period, queue, task, status, detail) DO UPDATE
    SET change = change + excluded.change, entered = entered + excluded.entered, waited = waited + excluded.waited;
END;
CREATE TRIGGER taskmill_count_delete AFTER DELETE ON taskmill_jobs BEGIN
    INSERT INTO taskmill_counts
    VALUES (CAST(strftime('%s', 'now') AS integer) / 10 * 10, old.queue, old.task, old.status, old.detail,
            -1, 0, 0, 1)
    ON CONFLICT (period, queue, task, status, detail) DO UPDATE
    SET change = change + excluded.change, entered = entered + excluded.entered, waited = waited + excluded.waited;
END;
COMMIT;
