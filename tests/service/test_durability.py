"""No accepted job is lost or recorded twice, whatever is killed, on SQLite and on a real PostgreSQL."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import psycopg
import pytest
import sqlalchemy as sa
from standardwebhooks import Webhook
from support.needs import posix_only
from support.postgres import PASSWORD
from support.service import receiving, rows, serving, until, working

from everyframe.service import limits as store_limits
from everyframe.service.store import tables

ENV = {"EVERYFRAME_HEARTBEAT_S": "0.7", "EVERYFRAME_WEBHOOK_RETRY_S": "0.2", "EVERYFRAME_ALLOW_HOSTS": "127.0.0.1"}


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    return request.getfixturevalue("cluster").new_database() if request.param == "postgresql" else None


@pytest.fixture
def outside(props):
    with receiving() as receiver:
        receiver.files["/clip.mp4"] = (props / "moving.mp4").read_bytes()
        yield receiver


def holder(server, id, workers):
    with rows(server) as connection:
        name = connection.scalar(sa.select(tables.jobs.c.worker).where(tables.jobs.c.id == id))
    return next(worker for worker in workers if f"-{worker.process.pid}-" in name)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def announced(server, outside):
    """The jobs whose callbacks were accepted, with their ids, once each signature is verified."""
    signed = [(Webhook(server.secret).verify(each.body, each.headers), each) for each in outside.accepted]
    return {(message["data"]["id"], each.headers["webhook-id"]) for message, each in signed}


@posix_only
def test_another_worker_finishes_the_job_of_one_that_is_frozen_or_killed(tmp_path, database, outside):
    given = {"database": database, "env": ENV}
    with ExitStack() as stack:
        # All at once, on an empty database.
        workers = [stack.enter_context(working(tmp_path, **given)) for _ in range(2)]
        server = stack.enter_context(serving(tmp_path, "--no-worker", **given))
        until(lambda: server.client.get("/health").json()["workers"] == 2, "both workers")
        job = {"inputs": {"path": f"{outside.url}/held/clip.mp4"}, "callback_url": outside.url}

        first = server.submit(**job)
        until(lambda: outside.fetched, "the job to start")
        frozen = holder(server, first, workers)
        stack.callback(frozen.process.send_signal, signal.SIGCONT)
        while not freeze(frozen, server, database):
            frozen.process.send_signal(signal.SIGCONT)
        until(lambda: server.job(first)["attempts"] > 1 and len(outside.fetched) > 1, "the job to be taken over")
        outside.release.set()
        recorded = server.finished(first)
        assert recorded["outcome"] == "pass"
        assert holder(server, first, workers) is not frozen
        # Its own runner has finished the job too.
        frozen.process.send_signal(signal.SIGCONT)
        until(lambda: server.client.get("/health").json()["workers"] == 2, "the worker to be heard again")

        outside.release.clear()
        outside.fetched.clear()
        second = server.submit(**job)
        until(lambda: outside.fetched, "the job to start")
        killed = holder(server, second, workers)
        runners = killed.runners
        killed.kill()
        until(lambda: all(map(has_ended, runners)), "its runners to die with it")
        outside.release.set()
        assert server.finished(second)["outcome"] == "pass"
        assert server.job(second)["attempts"] > 1

        until(lambda: len(announced(server, outside)) >= 2, "the callbacks")
        assert sorted(id for id, _ in announced(server, outside)) == sorted([first, second])
        assert server.job(first)["finished_at"] == recorded["finished_at"]
        with rows(server) as connection:
            assert connection.scalar(sa.select(sa.func.count()).select_from(tables.deliveries)) == 2
        assert not any(PASSWORD[:7] in each.log for each in [server, *workers])


def freeze(worker, server, database):
    """False if it was caught with SQLite's write lock, which would hold up the others until it wakes."""
    worker.process.send_signal(signal.SIGSTOP)
    until(lambda: psutil.Process(worker.process.pid).status() == psutil.STATUS_STOPPED, "the worker to freeze")
    if database:
        return True
    with rows(server) as connection:
        connection.exec_driver_sql("PRAGMA busy_timeout = 1000")
        try:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        except sa.exc.OperationalError:
            return False
    return True


def test_jobs_and_callbacks_outlive_the_api_the_worker_and_the_receiver(tmp_path, props, database, outside):
    given = {"database": database, "env": ENV}
    job = {"files": [("path", props / "moving.mp4")], "callback_url": f"{outside.url}/hook?key=hunter2"}
    with serving(tmp_path, "--no-worker", **given) as server:
        ids = [server.submit(idempotency_key=f"job-{number}", **job) for number in range(4)]
        assert server.client.get("/health").json() == {"status": "no_workers", "workers": 0}
        server.kill()

    outside.status = 503
    with working(tmp_path, **given) as worker:
        until(lambda: len({each.json["data"]["id"] for each in outside.received}) == 4, "a try of each callback")
        until(lambda: len(outside.received) >= 8, "further tries")
        worker.kill()
    assert "503" in worker.log
    assert "hunter2" not in worker.log

    outside.status = 200
    with serving(tmp_path, **given) as server:
        until(lambda: all(server.job(id)["callback"]["status"] == "delivered" for id in ids), "the callbacks")
        assert sorted(id for id, _ in announced(server, outside)) == sorted(ids)
        # Every try of a callback had the same id and body.
        assert len({(each.headers["webhook-id"], each.body) for each in outside.received}) == 4
        assert server.post(idempotency_key="job-0", **job).json()["id"] == ids[0]
        listed = server.client.get("/api/jobs").json()["jobs"]
        assert [(each["id"], each["outcome"]) for each in listed] == [(id, "pass") for id in reversed(ids)]


def test_a_worker_puts_back_a_job_that_it_has_no_room_for(tmp_path, outside):
    with serving(tmp_path, env=ENV) as small, working(tmp_path, "--concurrency", 2, env=ENV) as large:
        large.logged("working on")
        # The small worker hears of each at once, and may take as many as the large one.
        ids = [small.submit(inputs={"path": f"{outside.url}/held/clip.mp4"}) for _ in range(3)]
        until(lambda: len(outside.fetched) == 3, "all three to run at once")
        outside.release.set()
        assert [small.finished(id)["attempts"] for id in ids] == [1, 1, 1]


def test_a_busy_service_keeps_to_its_limit_of_connections(tmp_path, cluster):
    database = cluster.new_database()
    ours = """SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()"""
    with (
        serving(tmp_path, database=database, env={"EVERYFRAME_HEARTBEAT_S": "1"}) as server,
        psycopg.connect(database, autocommit=True) as watcher,
        ThreadPoolExecutor(30) as clients,
    ):
        # While the table is locked, every request keeps the connection that it has.
        with watcher.transaction():
            watcher.execute("LOCK TABLE jobs")
            submitted = [clients.submit(server.submit, "ci", external=True) for _ in range(30)]
            beats = set()

            def has_beaten_twice():
                beats.update(watcher.execute("SELECT seen_at FROM workers"))
                return len(beats) > 2

            until(has_beaten_twice, "heartbeats while every other connection is taken")
            (held,) = watcher.execute(ours).fetchone()
        assert len({each.result() for each in submitted}) == 30
    assert store_limits.MAX_STORE_CONNECTIONS < held <= store_limits.MAX_WORKER_CONNECTIONS


def test_a_job_outlives_a_restart_of_postgresql(tmp_path, cluster, outside):
    with serving(tmp_path, database=cluster.new_database(), env=ENV) as server:
        id = server.submit(inputs={"path": f"{outside.url}/held/clip.mp4"}, callback_url=outside.url)
        until(lambda: outside.fetched, "the job to start")
        cluster.stop()
        try:
            outside.release.set()
            assert server.client.get("/health").status_code == 503
            refused = server.post(inputs={"path": f"{outside.url}/clip.mp4"})
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "5")
        finally:
            cluster.start()
        assert server.finished(id)["outcome"] == "pass"
        until(lambda: announced(server, outside), "the callback")
        assert PASSWORD[:7] not in server.log


def test_a_job_that_keeps_killing_workers_ends_as_an_error_but_a_clean_stop_is_free(tmp_path, outside):
    with serving(tmp_path, env=ENV) as server:
        id = server.submit(inputs={"path": f"{outside.url}/held/clip.mp4"}, callback_url=outside.url)
        until(lambda: outside.fetched, "the job to start")
        assert server.stop() == 0
    with rows(server) as connection:
        assert connection.execute(sa.select(tables.jobs.c.status, tables.jobs.c.interruptions)).one() == ("queued", 0)
        # As if two workers had died already, which spares their start-up.
        connection.execute(tables.jobs.update().values(interruptions=2))
        connection.commit()
    with working(tmp_path, env=ENV) as worker:
        until(lambda: len(outside.fetched) == 2, "the job to start again")
        worker.kill()
    with working(tmp_path, env=ENV):
        message = until(lambda: outside.accepted, "the callback")[0].json
    assert (message["type"], message["data"]["id"], message["data"]["outcome"]) == ("job.errored", id, None)
    assert "3 workers died" in message["data"]["error"]
