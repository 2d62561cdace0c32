"""Install the last commit in each way that a stranger would, and use it outside the checkout.

    python scripts/check_release.py [PYTHON ...]

Needs git and uv. The wheel and the git URL are each installed with pip and with `uv tool`. Each
install reviews a change, serves the dashboard, answers over MCP and completes a command's name.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LARGEST_MIB = 130
BIN = "Scripts" if sys.platform == "win32" else "bin"
FINDING = {
    "path": "cart.py",
    "line": 2,
    "quote": "return amount + discount",
    "severity": "CRITICAL",
    "title": "The discount is added → 할인",
    "body": "A discount raises the price.",
    "confidence": 0.9,
}


def main(pythons: list[str]) -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name, juror() as url:
        scratch = Path(name).resolve()
        run("git", "clone", "--quiet", ROOT, scratch / "source")
        run("uv", "build", "--quiet", "--out-dir", scratch / "dist", scratch / "source")
        [wheel] = (scratch / "dist").glob("*.whl")
        sources = {"wheel": str(wheel), "git URL": f"git+{(scratch / 'source').as_uri()}"}
        print("| Python | Installer | From | MiB |\n| --- | --- | --- | --- |")
        for python in pythons:
            version = run(python, "--version").split()[1]
            for installer, install in (("pip", with_pip), ("uv tool", with_uv)):
                for origin, source in sources.items():
                    folder = Path(tempfile.mkdtemp(dir=scratch))
                    size = mebibytes(install(python, source, folder))
                    use(folder, url)
                    print(f"| {version} | {installer} | {origin} | {size:.1f} |", flush=True)
                    expect(size < LARGEST_MIB, f"the install is over {LARGEST_MIB} MiB")
                    shutil.rmtree(folder, ignore_errors=True)


def with_pip(python: str, source: str, folder: Path) -> Path:
    run(python, "-m", "venv", "--without-pip", folder)
    own = shutil.which("python", path=folder / BIN)
    run(python, "-m", "pip", "--python", own, "install", "--quiet", "--no-compile", source)
    return folder


def with_uv(python: str, source: str, folder: Path) -> Path:
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / BIN)}
    run("uv", "tool", "install", "--quiet", "--python", python, source, env=os.environ | places)
    return folder / "tools"


def mebibytes(environment: Path) -> float:
    packages = next(environment.rglob("site-packages"))
    files = (file for file in packages.rglob("*") if file.is_file() and file.suffix != ".pyc")
    return sum(file.stat().st_size for file in files) / 2**20


def use(folder: Path, juror_url: str) -> None:
    command, project, home = shutil.which("codejury", path=folder / BIN), folder / "p", folder / "h"
    project.mkdir()
    home.mkdir()
    env = {name: os.environ[name] for name in ("SYSTEMROOT", "TEMP") if name in os.environ} | {
        "PATH": os.path.dirname(shutil.which("git") or ""),
        "HOME": str(home),
        "USERPROFILE": str(home),
        "PYTHONIOENCODING": "cp1252",  # what a pipe gets on Windows
        "CUSTOM_BASE_URL": juror_url,
        "CUSTOM_API_KEY": "dummy",
        "REVIEW_PROVIDER": "custom",
        "REVIEW_MODEL": "juror",
    }
    place = {"cwd": project, "env": env}
    cart = project / "cart.py"
    cart.write_bytes(b"def total(amount, discount):\n    return amount - discount\n")
    run("git", "init", "--quiet", "--initial-branch=main", **place)
    run("git", "add", ".", **place)
    run("git", "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-qm", "A", **place)
    cart.write_bytes(cart.read_bytes().replace(b"-", b"+"))

    report = json.loads(run(command, "review", "--no-prove", "--format=json", code=1, **place))
    expect(report["findings"][0]["title"] == FINDING["title"], f"the review gave {report}")
    expect(FINDING["title"] in run(command, "runs", report["run"], **place), "the run is not shown")
    check_dashboard(command, place)
    check_mcp(command, place)
    typed = {"_CODEJURY_COMPLETE": "bash_complete", "COMP_WORDS": "codejury wo", "COMP_CWORD": "1"}
    expect(run(command, cwd=project, env=env | typed).strip() == "plain,worker", "no completion")


def check_dashboard(command: str, place: Mapping) -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with started([command, "serve", "--port", str(port)], place) as server:
        deadline, page = time.monotonic() + 120, b""
        while not page and server.poll() is None and time.monotonic() < deadline:
            time.sleep(0.2)
            with suppress(OSError):
                page = browser.open(f"http://127.0.0.1:{port}/").read()
        expect(b'type="password"' in page, "the dashboard shows no page to sign in on")
        styles = re.search(rb'href="(/static/[^"]+)"', page)
        expect(browser.open(f"http://127.0.0.1:{port}{styles[1].decode()}").read(), "no assets")


def check_mcp(command: str, place: Mapping) -> None:
    client = {"name": "check", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    with started([command, "mcp"], place) as server:

        def send(method: str, **fields: object) -> None:
            server.stdin.write(json.dumps({"jsonrpc": "2.0", "method": method, **fields}) + "\n")
            server.stdin.flush()

        send("initialize", id=1, params=hello)
        server.stdout.readline()
        send("notifications/initialized")
        send("tools/call", id=2, params={"name": "review", "arguments": {}})
        answer = next((line for line in server.stdout if json.loads(line).get("id") == 2), "")
        expect("REJECT" in answer, f"the MCP server answered {answer!r}")


@contextmanager
def started(argv: list[str], place: Mapping) -> Iterator[subprocess.Popen]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(argv, stderr=log, **pipes, **place) as process,
    ):
        try:
            yield process
        except BaseException:
            log.seek(0)
            sys.stderr.buffer.write(log.read())
            raise
        finally:
            process.terminate()


@contextmanager
def juror() -> Iterator[str]:
    """A model on loopback that always reports the same finding."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            message = {"role": "assistant", "content": json.dumps({"findings": [FINDING]})}
            choice = {"message": message, "finish_reason": "stop"}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [choice]}).encode())

        def log_message(self, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def run(*argv: object, code: int = 0, **options: object) -> str:
    words = list(map(str, argv))
    done = subprocess.run(words, capture_output=True, encoding="utf-8", errors="replace", **options)
    expect(done.returncode == code, f"{' '.join(words)} exited {done.returncode}\n{done.stderr}")
    return done.stdout


def expect(holds: object, complaint: str) -> None:
    if not holds:
        sys.exit(f"check_release: {complaint}")


if __name__ == "__main__":
    main(sys.argv[1:] or [sys.executable])
