"""What the service refuses, and what one bad job may cost."""

import json
import os
import socket
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
from fastapi.testclient import TestClient
from support.browser import chromium  # noqa: F401
from support.service import serving, until

from everyframe.service.http.app import create_app
from everyframe.service.queue import maintenance as upkeep
from everyframe.service.queue.engine import Engine
from everyframe.service.settings import Settings
from everyframe.service.store import jobs


@pytest.fixture
def local(tmp_path):
    """The API in this process, with no token, no root and no worker."""
    with Engine(Settings(data_dir=tmp_path / "data", max_queued=2)) as engine:
        client = TestClient(create_app(engine), base_url="http://localhost:8470")
        client.engine = engine
        yield client


def upload(client, **job):
    return client.post("/api/jobs", data={"job": json.dumps({"command": "report", **job})}, files={"path": b"video"})


def test_the_token_guards_everything_but_health(server):
    routes = [*server.client.get("/openapi.json").json()["paths"], "/", "/dashboard", "/docs", "/openapi.json"]
    token = server.env["EVERYFRAME_TOKEN"]
    with httpx2.Client(base_url=server.url, trust_env=False) as stranger:
        for header in ("", f"Bearer {token[:-1]}", "Basic !!", token):
            answers = {path: stranger.get(path, headers={"authorization": header}).status_code for path in routes}
            assert answers == dict.fromkeys(routes, 401) | {"/health": 200}
        assert stranger.post("/api/jobs", json={"command": "verify", "external": True}).status_code == 401
        assert stranger.get("/api/jobs", auth=("anyone", token)).status_code == 200


def test_a_browser_with_the_token_can_use_the_pages_and_another_site_cannot(server, outside, chromium):  # noqa: F811
    id = server.finished(server.submit("defects", inputs={"path": "moving.mp4"}))["id"]
    waiting = server.submit("verify", external=True)
    with chromium.new_context(http_credentials={"username": "", "password": server.env["EVERYFRAME_TOKEN"]}) as context:
        page, asked, faults = context.new_page(), [], []
        page.set_default_timeout(120_000)
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.goto(f"{server.url}/docs")
        page.get_by_text("Submit Job", exact=True).wait_for()
        page.goto(f"{server.url}/api/jobs/{id}/report")
        page.get_by_role("heading", name="moving.mp4").first.wait_for()
        assert not faults
        assert all(url.startswith((server.url, "data:", "blob:")) for url in asked)

        outside.files["/page"] = (
            f'<!doctype html><form method=post action="{server.url}/api/jobs/{waiting}/cancel"><button>'.encode()
        )
        page.goto(f"{outside.url}/page")
        page.get_by_role("button").click()
        page.get_by_text("another site").wait_for()
    assert server.job(waiting)["status"] == "registered"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "127.0.0.1:8470"}, 201),
        ({"host": "[::1]:8470"}, 201),
        ({"origin": "http://localhost:8470"}, 201),
        ({"host": "rebound.test:8470", "origin": "http://rebound.test:8470", "sec-fetch-site": "same-origin"}, 403),
        ({"host": "localhost.rebound.test"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 403),
    ],
)
def test_without_a_token_only_this_machines_own_requests_are_served(local, headers, status):
    assert local.post("/api/jobs", json={"command": "ci", "external": True}, headers=headers).status_code == status


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        ({"command": "live"}, "command: input should be"),
        ({"input": {}}, "input: extra inputs"),
        ({}, "inputs: path is missing"),
        ({"inputs": {"video": "clip.mp4"}}, "no input 'video'"),
        ({"inputs": {"path": "../outside.mp4"}}, "not a path that jobs may read"),
        ({"inputs": {"path": "/"}}, "not a path that jobs may read"),
        ({"inputs": {"path": "odd 100%? é/data/webhook-secret"}}, "not a path that jobs may read"),
        ({"command": "ci", "inputs": {"path": ["clip.mp4", "other.mp4"], "rules": "rules.yaml"}}, "takes one video"),
        ({"inputs": {"path": "a\0b"}}, "inputs.path"),
        ({"inputs": {"path": "file:///clip.mp4"}}, "not an http"),
        ({"inputs": {"path": "clip.mp4"}, "options": {"golden": "frame.png"}}, "golden is a file"),
        ({"inputs": {"path": "clip.mp4"}, "options": {"at": "soon"}}, "options: at: 'soon' is not a time"),
        ({"command": "defects", "inputs": {"path": "clip.mp4"}, "options": {"shots": "."}}, "shots is an output"),
        (
            {"command": "verify", "inputs": {"source": "a", "outputs": ["b", "c"]}, "options": {"ratio": "1:1"}},
            "one ratio for each output",
        ),
        ({"command": "verify", "options": {"report-to": "x"}}, "no option 'report_to'"),
        ({"inputs": {"path": "clip.mp4"}, "labels": {"a": "x" * 201}}, "over the limit"),
        ({"inputs": {"path": "clip.mp4"}, "external": True}, "takes no inputs"),
    ],
)
def test_a_wrong_request_is_refused_with_its_cause(server, job, cause):
    answer = server.post(**job)
    assert answer.status_code == 400
    assert cause in answer.json()["error"]


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b'{"command": NaN}', b'{"command": "\\ud800"}', b"[" * 9999, b"\xff"]
)
def test_a_body_that_is_no_request_is_refused(local, body):
    assert local.post("/api/jobs", content=body).status_code == 400


@pytest.mark.parametrize("name", ["../x.png", "/x.png", "a/../../x.png", "C:x.png", "nul.png", ".."])
def test_an_upload_cannot_leave_its_folder(server, media, name):
    answer = server.post(files=[("path", media / "moving.mp4"), ("files", (name, b"picture"))])
    assert (answer.status_code, "not a plain relative name" in answer.text) == (400, True)


def test_neither_a_link_nor_a_rule_leads_out_of_the_root(server, media, props):
    (media / "link.mp4").symlink_to(props / "clip.mp4")
    assert server.post(inputs={"path": "link.mp4"}).status_code == 400
    rules = json.dumps({"rules": [{"type": "expect_template", "file": str(props / "template.png")}]}).encode()
    job = server.finished(server.submit("ci", [("rules", ("rules.json", rules))], inputs={"path": "clip.mp4"}))
    assert (job["status"], "outside the server's --root" in job["error"]) == ("error", True)


def test_a_job_is_one_recording_and_not_a_folder_or_a_glob(server):
    for path in (".", "*.mp4"):
        assert server.finished(server.submit("ci", inputs={"path": path, "rules": "rules.yaml"}))["status"] == "error"


def test_no_url_leads_to_a_private_address(server, outside):
    private = f"{outside.private_url}/moving.mp4"
    for job in ({"inputs": {"path": private}}, {"inputs": {"path": "clip.mp4"}, "callback_url": private}):
        assert "127.0.0.1 is a private address" in server.post(**job).json()["error"]
    outside.files["/moved"] = private
    job = server.finished(server.submit(inputs={"path": f"{outside.url}/moved"}))
    assert "127.0.0.1 is a private address" in job["error"]
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{private}\n#EXT-X-ENDLIST\n".encode()
    assert server.finished(server.submit(files=[("path", ("list.m3u8", playlist))]))["status"] == "error"
    assert [path for path, _ in outside.fetched] == ["/moved"]


def test_inputs_past_the_limit_are_refused(server, outside):
    large = outside.files["/large.mp4"] = bytes(2**20 + 1)
    assert "over the limit" in server.finished(server.submit(inputs={"path": f"{outside.url}/large.mp4"}))["error"]
    assert server.post(files=[("path", ("large.mp4", large))]).status_code == 413
    of_unstated_length = iter([large])
    assert server.client.post("/api/jobs", content=of_unstated_length).status_code == 413


def test_a_full_queue_refuses_new_jobs_and_keeps_nothing_of_them(local):
    answers = [upload(local, idempotency_key=key) for key in "abca"]
    assert [each.status_code for each in answers] == [201, 201, 429, 200]
    assert len(list(local.engine.folder("").iterdir())) == len(local.get("/api/jobs").json()["jobs"]) == 2
    assert "no --root" in local.post("/api/jobs", json={"command": "report", "inputs": {"path": "a.mp4"}}).text


def test_a_crash_costs_one_job(server, outside):
    crashing = server.submit(inputs={"path": f"{outside.url}/held/clip.mp4"})
    following = server.submit(inputs={"path": "moving.mp4"})
    until(lambda: outside.fetched, "the job to start")
    (runner,) = server.runners
    assert "EVERYFRAME_TOKEN" not in runner.environ()
    runner.kill()
    assert "crashed" in server.finished(crashing)["error"]
    assert server.finished(following)["outcome"] == "pass"


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [("--job-timeout", "0.5s", "more than 0.5 s"), ("--job-memory-mb", 20, "more than 20 MB")],
)
def test_a_job_past_a_limit_is_stopped_and_the_worker_goes_on(tmp_path, outside, flag, value, cause):
    with serving(tmp_path, flag, value, "--allow-host", "localhost") as limited:
        for id in [limited.submit(inputs={"path": f"{outside.url}/held/clip.mp4"}) for _ in range(2)]:
            assert cause in limited.finished(id)["error"]


def test_a_job_without_progress_is_stopped_and_one_that_waits_for_a_model_is_not(tmp_path, media, outside, model):
    env = {"EVERYFRAME_JOB_STALL_S": "4", **model.env}
    with serving(tmp_path, "--root", media, "--allow-host", "localhost", env=env) as limited:
        stuck = limited.submit(inputs={"path": f"{outside.url}/held/clip.mp4"})
        assert "no progress for 4 s" in limited.finished(stuck)["error"]
        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.setattr(model, "delay_s", 8)
            slow = limited.submit("score", inputs={"path": "moving.mp4"}, options={"model": model.model})
            job = limited.finished(slow)
    assert (job["status"], job["error"]) == ("complete", None)


def test_old_files_are_removed_and_results_kept(local):
    engine, now = local.engine, datetime.now(UTC)
    old, waiting = (upload(local).json()["id"] for _ in range(2))
    jobs.fail(engine.database, old, "kept", now=now - timedelta(days=31))
    recent = upload(local).json()["id"]
    jobs.fail(engine.database, recent, "kept", now=now - timedelta(days=29))
    for name in ("0" * 32, "notes"):
        engine.folder(name).mkdir()
    for folder in engine.folder("").iterdir():
        os.utime(folder, (0, 0))
    upkeep.remove_old_files(engine)
    assert {folder.name for folder in engine.folder("").iterdir()} == {waiting, recent, "notes"}
    assert local.get(f"/api/jobs/{old}").json()["error"] == "kept"
    assert local.get(f"/api/jobs/{old}/report").status_code == 410


def test_a_registered_job_that_is_never_reported_ends_as_an_error(local):
    old, new = (local.post("/api/jobs", json={"command": "ci", "external": True}).json()["id"] for _ in range(2))
    jobs.change(local.engine.database, old, created_at=datetime.now(UTC) - timedelta(days=8))
    upkeep.end_unreported_jobs(local.engine)
    assert [local.engine.get(id).status for id in (old, new)] == ["error", "registered"]


@pytest.mark.parametrize(
    ("flags", "env", "cause"),
    [
        ("--host 0.0.0.0", {}, "set EVERYFRAME_TOKEN"),
        ("", {"EVERYFRAME_TOKEN": "short"}, "at least 16"),
        ("--root nowhere", {}, "no such folder"),
        ("--allow-host http://nas:80", {}, "--allow-host: 'http://nas:80' is not a name"),
        ("--job-timeout soon", {}, "--job-timeout: 'soon' is not a time"),
        ("--retention-days -1", {}, "--retention-days: input should be"),
        ("", {"EVERYFRAME_CONCURRENCY": "0"}, "EVERYFRAME_CONCURRENCY: input should be"),
        ("--database mysql://me:hunter2@db/jobs", {}, "postgresql://"),
        ("", {"EVERYFRAME_WEBHOOK_SECRET": "hunter2"}, "must hold whsec_"),
    ],
)
def test_a_wrong_setting_is_refused_at_the_start(cli, monkeypatch, flags, env, cause):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    error = cli.here("serve", "--port", 0, "--data-dir", "data", *flags.split()).error
    assert cause in error
    assert "hunter2" not in error


def test_a_port_that_is_taken_is_refused(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "choose another" in cli.here("serve", "--port", taken.getsockname()[1], "--data-dir", "data").error
