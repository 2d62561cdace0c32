import contextlib
import re
import socket

import httpx2

from fakes.workers import new_file
from support import codejury, spawn


@contextlib.contextmanager
def serving(*options, **env):
    """A client of a real `codejury serve`, and what that printed on starting."""
    server, log = spawn("serve", "--port", 0, *options, env=env), ""
    try:
        while not (url := re.search(r"is at (\S+)", log)):
            log += (line := server.stderr.readline())
            assert line, log
        with httpx2.Client(base_url=url[1], timeout=60, verify=False) as client:
            client.get("/healthz").raise_for_status()
            yield client, log
    finally:
        server.terminate()
        server.communicate()
    assert server.returncode == 0


def log_in(client, password, **options):
    return client.post("/api/login", json={"username": "admin", "password": password}, **options)


def test_the_first_password_is_given_or_logged_once_and_can_be_reset():
    env = {"WORKER_EMBEDDED": "false", "TRUSTED_PROXIES": "192.0.2.1"}
    with serving(ADMIN_PASSWORD="preset", **env) as (client, log):
        answer = log_in(client, "preset", headers={"X-Forwarded-Proto": "https"})
        assert "preset" not in log and "Secure" not in answer.headers["set-cookie"]
        client.post("/api/reviews", json={"patch": new_file(1)}).raise_for_status()
        assert "worker started" not in log
        assert client.get("/api/runs").json()["runs"][0]["status"] == "queued"
    with serving("--reset-admin", **env) as (client, log):
        assert log_in(client, "preset").status_code == 401
        password = re.search(r"password: (\S+)", log)[1]
    with serving(ADMIN_PASSWORD="too late") as (client, log):
        assert "password" not in log and "worker started" in log
        assert log_in(client, password).status_code == 200


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = codejury("serve", "--port", taken.getsockname()[1])
    assert result.code == 2 and "another --port" in result.stderr
