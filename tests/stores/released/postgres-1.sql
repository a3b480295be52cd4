SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE FUNCTION public.taskmill_count_delete() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO taskmill_counts (period, queue, task, status, detail, change, entered, waited)
    SELECT CAST(floor(date_part('epoch', statement_timestamp()) / 10) AS bigint) * 10, queue, task, status, detail,
           sum(n), greatest(least(sum(n), sum(sum(n)) OVER (PARTITION BY task, status)), 0),
           CASE WHEN sum(n) > 0 AND status = 'running' THEN sum(waited) ELSE 0 END
    FROM (SELECT queue, task, status, detail, -1 AS n, 0 AS waited FROM departed) AS changes
    GROUP BY queue, task, status, detail HAVING sum(n) <> 0;
    RETURN NULL;
END $$;
CREATE FUNCTION public.taskmill_count_insert() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO taskmill_counts (period, queue, task, status, detail, change, entered, waited)
    SELECT CAST(floor(date_part('epoch', statement_timestamp()) / 10) AS bigint) * 10, queue, task, status, detail,
           sum(n), greatest(least(sum(n), sum(sum(n)) OVER (PARTITION BY task, status)), 0),
           CASE WHEN sum(n) > 0 AND status = 'running' THEN sum(waited) ELSE 0 END
    FROM (SELECT queue, task, status, detail, 1 AS n, COALESCE(started_at - due_at, 0) AS waited FROM arrived) AS changes
    GROUP BY queue, task, status, detail HAVING sum(n) <> 0;
    RETURN NULL;
END $$;
CREATE FUNCTION public.taskmill_count_update() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO taskmill_counts (period, queue, task, status, detail, change, entered, waited)
    SELECT CAST(floor(date_part('epoch', statement_timestamp()) / 10) AS bigint) * 10, queue, task, status, detail,
           sum(n), greatest(least(sum(n), sum(sum(n)) OVER (PARTITION BY task, status)), 0),
           CASE WHEN sum(n) > 0 AND status = 'running' THEN sum(waited) ELSE 0 END
    FROM (SELECT queue, task, status, detail, 1 AS n, COALESCE(started_at - due_at, 0) AS waited FROM arrived UNION ALL SELECT queue, task, status, detail, -1 AS n, 0 AS waited FROM departed) AS changes
    GROUP BY queue, task, status, detail HAVING sum(n) <> 0;
    RETURN NULL;
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.taskmill_counts (
    period bigint NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    task text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    detail text NOT NULL COLLATE pg_catalog."C",
    change bigint NOT NULL,
    entered bigint NOT NULL,
    waited double precision NOT NULL,
    folded smallint DEFAULT 0 NOT NULL
);
CREATE TABLE public.taskmill_edges (
    child text NOT NULL COLLATE pg_catalog."C",
    ordinal integer NOT NULL,
    parent text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    pending smallint DEFAULT 1 NOT NULL
);
CREATE TABLE public.taskmill_errors (
    job_id text NOT NULL COLLATE pg_catalog."C",
    attempt integer NOT NULL,
    started_at double precision,
    failed_at double precision NOT NULL,
    worker text,
    error text NOT NULL
);
CREATE TABLE public.taskmill_jobs (
    id text NOT NULL COLLATE pg_catalog."C",
    task text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    detail text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    owner text COLLATE pg_catalog."C",
    token integer DEFAULT 0 NOT NULL,
    urgency integer NOT NULL,
    sort_key double precision NOT NULL,
    cost double precision NOT NULL,
    submitted_at double precision NOT NULL,
    due_at double precision NOT NULL,
    started_at double precision,
    finished_at double precision,
    unique_for double precision,
    cost_class integer NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    retries_used integer DEFAULT 0 NOT NULL,
    crashes integer DEFAULT 0 NOT NULL,
    group_limit integer NOT NULL,
    place smallint NOT NULL,
    holds_key smallint NOT NULL,
    abort_requested smallint DEFAULT 0 NOT NULL,
    job_key text COLLATE pg_catalog."C",
    group_name text COLLATE pg_catalog."C",
    parent_id text COLLATE pg_catalog."C",
    options text,
    headers text,
    payload text,
    outcome text
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='20000');
CREATE TABLE public.taskmill_payloads (
    job_id text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL
);
CREATE TABLE public.taskmill_progress (
    job_id text NOT NULL COLLATE pg_catalog."C",
    progress text NOT NULL
);
CREATE TABLE public.taskmill_queues (
    name text NOT NULL COLLATE pg_catalog."C",
    paused smallint DEFAULT 0 NOT NULL,
    ordering text DEFAULT 'fifo'::text NOT NULL,
    running_limit integer,
    rate_starts integer,
    rate_period double precision
);
CREATE TABLE public.taskmill_resizes (
    worker text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C",
    slots integer NOT NULL
);
CREATE TABLE public.taskmill_routes (
    task text NOT NULL COLLATE pg_catalog."C",
    queue text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.taskmill_schedules (
    name text NOT NULL COLLATE pg_catalog."C",
    task text NOT NULL COLLATE pg_catalog."C",
    cron text,
    timezone text NOT NULL,
    every double precision,
    overlap smallint NOT NULL,
    declared smallint NOT NULL,
    payload text NOT NULL,
    paused smallint DEFAULT 0 NOT NULL,
    next_at double precision NOT NULL,
    last_at double precision,
    last_job text COLLATE pg_catalog."C"
);
CREATE TABLE public.taskmill_signals (
    n bigint NOT NULL,
    kind text NOT NULL,
    subject text NOT NULL COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.taskmill_signals_n_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.taskmill_signals_n_seq OWNED BY public.taskmill_signals.n;
CREATE TABLE public.taskmill_starts (
    queue text NOT NULL COLLATE pg_catalog."C",
    slice bigint NOT NULL,
    last_at double precision NOT NULL,
    jobs integer NOT NULL
);
CREATE TABLE public.taskmill_store (
    version integer NOT NULL
);
COMMENT ON TABLE public.taskmill_store IS 'taskmill afc66dc43b1ab49bc34ef57b5b5863bb';
CREATE TABLE public.taskmill_workers (
    id text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL,
    pid integer NOT NULL,
    tasks text NOT NULL,
    slots text NOT NULL,
    started_at double precision NOT NULL,
    seen_at double precision NOT NULL,
    lease double precision NOT NULL,
    ended_at double precision
);
ALTER TABLE ONLY public.taskmill_signals ALTER COLUMN n SET DEFAULT nextval('public.taskmill_signals_n_seq'::regclass);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'ready', '', 0, 1, 0, 1);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'running', '', 1, 1, 0.006735086441040039, 1);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'ready', '', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'fail_once', 'ready', '', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'hang_once', 'ready', '', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'held', 'dependency', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'ready', '', -1, 0, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'running', '', 1, 1, 0.01957988739013672, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'fail_once', 'ready', '', -1, 0, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'fail_once', 'running', '', 1, 1, 0.016269922256469727, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'completed', '', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'running', '', -1, 0, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'hang_once', 'ready', '', -1, 0, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'hang_once', 'running', '', 1, 1, 0.016888856887817383, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'completed', 'unique', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'running', '', -1, 0, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'fail_once', 'failed', 'ValueError', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'fail_once', 'running', '', -1, 0, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'failed', 'DependencyFailed', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'held', 'dependency', -1, 0, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'hang_once', 'running', '', -1, 0, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'hang_once', 'timed_out', 'JobTimeout', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'fail_once', 'ready', '', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'fail_once', 'ready', '', -1, 0, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'fail_once', 'running', '', 1, 1, 0.002713918685913086, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'fail_once', 'delayed', '', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'fail_once', 'running', '', -1, 0, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'ready', '', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'ready', '', -1, 0, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'running', '', 1, 1, 0.0031070709228515625, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'ready', '', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'running', '', -1, 0, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'ready', '', -1, 0, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'running', '', 1, 1, 0.0007140636444091797, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'running', '', -1, 0, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'suspect', '', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'ready', '', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'ready', '', -1, 0, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'running', '', 1, 1, 0.0007359981536865234, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'ready', '', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'cancelled', '', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'ready', '', -1, 0, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'ready', '', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'ready', '', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'unrouted', '', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'delayed', '', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'read_parents', 'held', 'dependency', 1, 1, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'held', 'group', 2, 2, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'held', 'group', -1, 0, 0, 0);
INSERT INTO public.taskmill_counts VALUES (1799172160, 'default', 'echo', 'ready', '', 1, 1, 0, 0);
INSERT INTO public.taskmill_edges VALUES ('6645669f5d61f6b3d2daa099', 0, '6645669f5c0a26b3d2daa099', 'needs', 1);
INSERT INTO public.taskmill_edges VALUES ('6645669f89f7d6b3d2daa099', 1, '6645669f88b2d6b3d2daa099', 'needs', 1);
INSERT INTO public.taskmill_edges VALUES ('6645669f89f7d6b3d2daa099', 0, '6645669f4e9826b3d2daa099', 'needs', 0);
INSERT INTO public.taskmill_errors VALUES ('6645669f5c0a26b3d2daa099', 1, 1799172167.958953, 1799172167.97439, 'host-9825-f502b420', '["ValueError","the first attempt fails","Traceback (most recent call last):\n  File \"attempt.py\", line 28, in run_attempt\n    value = await job._fn(*job._args)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"tasks.py\", line 18, in fail_once\n    raise ValueError(\"the first attempt fails\")\nValueError: the first attempt fails\n"]');
INSERT INTO public.taskmill_errors VALUES ('6645669f5c9fe6b3d2daa099', 1, 1799172167.963394, 1799172168.020178, 'host-9825-f502b420', '["JobTimeout","hang_once did not finish within 0.05 s","Traceback (most recent call last):\n  File \"attempt.py\", line 28, in run_attempt\n    value = await job._fn(*job._args)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"tasks.py\", line 25, in hang_once\n    await asyncio.Event().wait()\n  File \"locks.py\", line 213, in wait\n    await fut\nasyncio.exceptions.CancelledError\n\nThe above exception was the direct cause of the following exception:\n\ntaskmill._core.errors.JobTimeout: hang_once did not finish within 0.05 s\n"]');
INSERT INTO public.taskmill_errors VALUES ('6645669f6f6f96b3d2daa099', 1, 1799172168.024598, 1799172168.027177, 'host-9825-f502b420', '["ValueError","the first attempt fails","Traceback (most recent call last):\n  File \"attempt.py\", line 28, in run_attempt\n    value = await job._fn(*job._args)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"tasks.py\", line 18, in fail_once\n    raise ValueError(\"the first attempt fails\")\nValueError: the first attempt fails\n"]');
INSERT INTO public.taskmill_errors VALUES ('6645669f7dbef6b3d2daa099', 1, 1799172168.083622, 1799172168.087087, 'dead-worker', '["WorkerLost","the worker that held this job died or froze; that makes 1 times",""]');
INSERT INTO public.taskmill_errors VALUES ('6645669f7dbef6b3d2daa099', 2, 1799172168.096724, 1799172168.09744, 'dead-worker', '["WorkerLost","the worker that held this job died or froze; that makes 2 times",""]');
INSERT INTO public.taskmill_jobs VALUES ('6645669f4e9826b3d2daa099', 'echo', 'default', 'completed', '', NULL, 2, 0, 1799172167.893755, 1, 1799172167.893755, 1799172167.893755, 1799172167.90049, 1799172167.961853, NULL, 0, 1, 0, 0, 1, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '[["completed","2024-02-29"],{}]', '["completed","2024-02-29",0]');
INSERT INTO public.taskmill_jobs VALUES ('6645669f511ee6b3d2daa099', 'echo', 'default', 'completed', 'unique', NULL, 2, 0, 1799172167.939373, 1, 1799172167.939373, 1799172167.939373, 1799172167.958953, 1799172167.97491, 1e+15, 0, 1, 0, 0, 1, 0, 1, 0, 'kept', NULL, NULL, NULL, NULL, '[["keeps its key"],{}]', '["keeps its key",null,0]');
INSERT INTO public.taskmill_jobs VALUES ('6645669f5c0a26b3d2daa099', 'fail_once', 'default', 'failed', 'ValueError', NULL, 2, 0, 1799172167.942683, 1, 1799172167.942683, 1799172167.942683, 1799172167.958953, 1799172167.97491, NULL, 0, 1, 0, 0, 1, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '[["failed"],{}]', '["ValueError","the first attempt fails","Traceback (most recent call last):\n  File \"attempt.py\", line 28, in run_attempt\n    value = await job._fn(*job._args)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"tasks.py\", line 18, in fail_once\n    raise ValueError(\"the first attempt fails\")\nValueError: the first attempt fails\n"]');
INSERT INTO public.taskmill_jobs VALUES ('6645669f5d61f6b3d2daa099', 'echo', 'default', 'failed', 'DependencyFailed', NULL, 1, 0, 1799172167.949314, 1, 1799172167.949314, 1799172167.949314, NULL, 1799172167.986863, NULL, 0, 0, 0, 0, 1, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '[["failed for its parent"],{}]', '["DependencyFailed","it depends on job 6645669f5c0a26b3d2daa099 of fail_once, which ended as failed (ValueError)",""]');
INSERT INTO public.taskmill_jobs VALUES ('6645669f5c9fe6b3d2daa099', 'hang_once', 'default', 'timed_out', 'JobTimeout', NULL, 2, 0, 1799172167.946505, 1, 1799172167.946505, 1799172167.946505, 1799172167.963394, 1799172168.02043, NULL, 0, 1, 0, 0, 1, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '[["timed out"],{}]', '["JobTimeout","hang_once did not finish within 0.05 s","Traceback (most recent call last):\n  File \"attempt.py\", line 28, in run_attempt\n    value = await job._fn(*job._args)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"tasks.py\", line 25, in hang_once\n    await asyncio.Event().wait()\n  File \"locks.py\", line 213, in wait\n    await fut\nasyncio.exceptions.CancelledError\n\nThe above exception was the direct cause of the following exception:\n\ntaskmill._core.errors.JobTimeout: hang_once did not finish within 0.05 s\n"]');
INSERT INTO public.taskmill_jobs VALUES ('6645669f6f6f96b3d2daa099', 'fail_once', 'default', 'delayed', '', NULL, 2, 0, 1799172168.021884, 1, 1799172168.021884, 1799258568.029863, 1799172168.024598, NULL, NULL, 0, 1, 1, 0, 1, 0, 0, 0, NULL, NULL, NULL, '{"chosen":{"backoff":86400.0,"retries":1}}', NULL, '[["in backoff"],{}]', NULL);
INSERT INTO public.taskmill_jobs VALUES ('6645669f7dbef6b3d2daa099', 'echo', 'default', 'suspect', '', NULL, 4, 0, 1799172168.080515, 1, 1799172168.080515, 1799172168.097622, 1799172168.096724, NULL, NULL, 0, 2, 0, 2, 1, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '[["suspect"],{}]', NULL);
INSERT INTO public.taskmill_jobs VALUES ('6645669f821546b3d2daa099', 'echo', 'default', 'running', '', 'dead-worker', 1, 0, 1799172168.098279, 1, 1799172168.098279, 1799172168.098279, 1799172168.099015, NULL, NULL, 0, 1, 0, 0, 1, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '[["running"],{}]', NULL);
INSERT INTO public.taskmill_jobs VALUES ('6645669f829336b3d2daa099', 'echo', 'default', 'cancelled', '', NULL, 1, 0, 1799172168.100384, 1, 1799172168.100384, 1799172168.100384, NULL, 1799172168.122299, NULL, 0, 0, 0, 0, 1, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '[["cancelled"],{}]', NULL);
INSERT INTO public.taskmill_jobs VALUES ('6645669f88b2d6b3d2daa099', 'echo', 'default', 'ready', '', NULL, 0, -3, 1799172168.125392, 1, 1799172168.125392, 1799172168.125392, NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '[["ready"],{}]', NULL);
INSERT INTO public.taskmill_jobs VALUES ('6645669f88d1e6b3d2daa099', 'echo', 'default', 'ready', '', NULL, 0, 0, 1799172168.125968, 1, 1799172168.125968, 1799172168.125968, NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.taskmill_jobs VALUES ('6645669f89af16b3d2daa099', 'echo', 'default', 'unrouted', '', NULL, 0, 0, 1799172168.129449, 1, 1799172168.129449, 1799172168.129449, NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, 0, 0, NULL, NULL, NULL, '{"by_name":[{},{}]}', NULL, '[["by name","2024-02-29"],{}]', NULL);
INSERT INTO public.taskmill_jobs VALUES ('6645669f89d3f6b3d2daa099', 'echo', 'default', 'delayed', '', NULL, 0, 0, 1799172168.129976, 1, 1799172168.129976, 32472144000, NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '[["delayed"],{}]', NULL);
INSERT INTO public.taskmill_jobs VALUES ('6645669f89f7d6b3d2daa099', 'read_parents', 'default', 'held', 'dependency', NULL, 0, 0, 1799172168.130833, 1, 1799172168.130833, 1799172168.130833, NULL, NULL, NULL, 0, 0, 0, 0, 1, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '[["dependant"],{}]', NULL);
INSERT INTO public.taskmill_jobs VALUES ('6645669f8a58f6b3d2daa099', 'echo', 'default', 'held', 'group', NULL, 0, 0, 1799172168.133767, 1, 1799172168.133767, 1799172168.133766, NULL, NULL, NULL, 0, 0, 0, 0, 1, 1, 0, 0, NULL, 'tenant', NULL, NULL, NULL, '[["second in group"],{}]', NULL);
INSERT INTO public.taskmill_jobs VALUES ('6645669f8a58e6b3d2daa099', 'echo', 'default', 'ready', '', NULL, 0, 0, 1799172168.133766, 1, 1799172168.133766, 1799172168.133766, NULL, NULL, NULL, 0, 0, 0, 0, 1, 2, 0, 0, NULL, 'tenant', NULL, NULL, NULL, '[["first in group"],{}]', NULL);
INSERT INTO public.taskmill_payloads VALUES ('6645669f88d1e6b3d2daa099', '[["large"],{"padding":"xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"}]');
INSERT INTO public.taskmill_progress VALUES ('6645669f5c0a26b3d2daa099', '[1,2,"halfway"]');
INSERT INTO public.taskmill_progress VALUES ('6645669f6f6f96b3d2daa099', '[1,2,"halfway"]');
INSERT INTO public.taskmill_queues VALUES ('limited', 1, 'lifo', 3, 10, 60);
INSERT INTO public.taskmill_routes VALUES ('moved', 'limited');
INSERT INTO public.taskmill_schedules VALUES ('nightly', 'echo', '0 3 * * *', 'Europe/Paris', NULL, 0, 0, '[["tick"],{}]', 1, 1799200800, NULL, NULL);
INSERT INTO public.taskmill_store VALUES (1);
INSERT INTO public.taskmill_workers VALUES ('host-9825-f502b420', 'host', 9825, '["echo","fail_once","hang_once","read_parents"]', '{"default":16}', 1799172167.886161, 1799172167.932165, 30, 1799172168.042221);
INSERT INTO public.taskmill_workers VALUES ('dead-worker', 'host', 1, '[]', '{}', 1799172168.080012, 1799172168.080012, 30, NULL);
SELECT pg_catalog.setval('public.taskmill_signals_n_seq', 4, true);
ALTER TABLE ONLY public.taskmill_edges
    ADD CONSTRAINT taskmill_edges_pkey PRIMARY KEY (child, ordinal);
ALTER TABLE ONLY public.taskmill_jobs
    ADD CONSTRAINT taskmill_jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.taskmill_payloads
    ADD CONSTRAINT taskmill_payloads_pkey PRIMARY KEY (job_id);
ALTER TABLE ONLY public.taskmill_progress
    ADD CONSTRAINT taskmill_progress_pkey PRIMARY KEY (job_id);
ALTER TABLE ONLY public.taskmill_queues
    ADD CONSTRAINT taskmill_queues_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.taskmill_resizes
    ADD CONSTRAINT taskmill_resizes_pkey PRIMARY KEY (worker, queue);
ALTER TABLE ONLY public.taskmill_routes
    ADD CONSTRAINT taskmill_routes_pkey PRIMARY KEY (task);
ALTER TABLE ONLY public.taskmill_schedules
    ADD CONSTRAINT taskmill_schedules_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.taskmill_signals
    ADD CONSTRAINT taskmill_signals_pkey PRIMARY KEY (n);
ALTER TABLE ONLY public.taskmill_starts
    ADD CONSTRAINT taskmill_starts_pkey PRIMARY KEY (queue, slice);
ALTER TABLE ONLY public.taskmill_workers
    ADD CONSTRAINT taskmill_workers_pkey PRIMARY KEY (id);
CREATE INDEX taskmill_aborting ON public.taskmill_jobs USING btree (abort_requested) WHERE (abort_requested = 1);
CREATE INDEX taskmill_at_rest ON public.taskmill_jobs USING btree (status, task, queue, detail, id) WHERE ((status || ''::text) <> ALL (ARRAY['ready'::text, 'running'::text]));
CREATE INDEX taskmill_children ON public.taskmill_jobs USING btree (parent_id) WHERE ((parent_id IS NOT NULL) AND (finished_at IS NULL));
CREATE INDEX taskmill_delayed ON public.taskmill_jobs USING btree (due_at) WHERE (status = 'delayed'::text);
CREATE INDEX taskmill_edges_by_parent ON public.taskmill_edges USING btree (parent, child, ordinal);
CREATE INDEX taskmill_errors_by_job ON public.taskmill_errors USING btree (job_id, attempt);
CREATE INDEX taskmill_groups ON public.taskmill_jobs USING btree (group_name, place, submitted_at, id) WHERE (place <> 0);
CREATE INDEX taskmill_kept_keys ON public.taskmill_jobs USING btree (((finished_at + unique_for))) WHERE (detail = 'unique'::text);
CREATE UNIQUE INDEX taskmill_key_holders ON public.taskmill_jobs USING btree (job_key, task) WHERE (holds_key = 1);
CREATE INDEX taskmill_keys ON public.taskmill_jobs USING btree (job_key, id) WHERE (job_key IS NOT NULL);
CREATE INDEX taskmill_owned ON public.taskmill_jobs USING btree (owner, queue) WHERE (owner IS NOT NULL);
CREATE INDEX taskmill_pending_edges ON public.taskmill_edges USING btree (child) WHERE (pending = 1);
CREATE INDEX taskmill_ready ON public.taskmill_jobs USING btree (queue, task, urgency, sort_key, id) WHERE (status = 'ready'::text);
CREATE TRIGGER taskmill_count_delete AFTER DELETE ON public.taskmill_jobs REFERENCING OLD TABLE AS departed FOR EACH STATEMENT EXECUTE FUNCTION public.taskmill_count_delete();
CREATE TRIGGER taskmill_count_insert AFTER INSERT ON public.taskmill_jobs REFERENCING NEW TABLE AS arrived FOR EACH STATEMENT EXECUTE FUNCTION public.taskmill_count_insert();
CREATE TRIGGER taskmill_count_update AFTER UPDATE ON public.taskmill_jobs REFERENCING OLD TABLE AS departed NEW TABLE AS arrived FOR EACH STATEMENT EXECUTE FUNCTION public.taskmill_count_update();
