"""Queued reviews on real workers and a real Postgres, with a loopback model. Linux only.

python benchmarks/workers.py survival     500 reviews, two workers killed, Postgres restarted
python benchmarks/workers.py throughput   one worker against four
python benchmarks/workers.py load         what each review costs the worker and Postgres
"""

import argparse
import os
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from subprocess import Popen

from harness import cleared

from fakes.databases import PROGRAMS, PostgresServer
from fakes.provider import Provider, slow
from fakes.workers import Office, until

MODEL_SECONDS = 1.0
KEEPING_SECONDS = 1.0  # an answer is in flight until its worker has stored it
COUNT_ENDINGS = """
    CREATE TABLE endings (run TEXT, status TEXT);
    CREATE FUNCTION note_ending() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN INSERT INTO endings VALUES (NEW.id, NEW.status); RETURN NEW; END';
    CREATE TRIGGER ended AFTER UPDATE OF finished ON runs FOR EACH ROW
        WHEN (NEW.finished IS NOT NULL) EXECUTE FUNCTION note_ending()
"""


class Postgres(PostgresServer):
    """With its default settings, fsync included."""

    def start(self) -> None:
        options = f"-p {self.port} -h 127.0.0.1 -k ''"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "-o", options)

    def crash(self) -> None:
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def cpu(self) -> float:
        pid = int((self.folder / "data/postmaster.pid").read_text().split()[0])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return sum(map(cpu_seconds, (pid, *children)))


def cpu_seconds(pid: int | str) -> float:
    """With the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def install(concurrency: int, delay: float) -> Iterator[tuple[Office, Provider, Postgres]]:
    with (
        tempfile.TemporaryDirectory() as data,
        tempfile.TemporaryDirectory() as home,
        Provider() as provider,
    ):
        provider.script(slow({"findings": []}, delay))
        postgres = Postgres(PROGRAMS, Path(data))
        postgres.start()
        os.environ.clear()
        os.environ.update(
            cleared(Path(home), **provider.env()),
            CODEJURY_DATABASE_URL=postgres.url("postgres"),
            CODEJURY_SECRET_KEY="dummy-passphrase",
            WORKER_CONCURRENCY=str(concurrency),
        )
        try:
            with closing(Office(Path(home))) as office:
                yield office, provider, postgres
        finally:
            postgres.stop()


def patch(number: int) -> str:
    """Sixty new lines that no other review has read."""
    lines = [f"+def step_{n}(x):\n+    return x * {number} + {n}\n+\n" for n in range(20)]
    return f"--- /dev/null\n+++ b/part_{number}.py\n@@ -0,0 +1,60 @@\n{''.join(lines)}"


def hire(office: Office, count: int) -> list[Popen]:
    """Started and warmed, so that imports are not timed."""
    workers = [office.hire() for _ in range(count)]
    until(lambda: all("worker started" in worker.text() for worker in workers), 300)
    warming = 10**6
    while not all("job ended" in worker.text() for worker in workers):
        for _ in range(4 * count):
            office.review(patch(warming := warming + 1))
        until(office.is_idle)
    return workers


def queue(office: Office, count: int) -> list[str]:
    return [office.review(patch(number)) for number in range(count)]


def value(office: Office, sql: str) -> float:
    return office.context.db.query(sql)[0][0]


def survival(options: argparse.Namespace) -> None:
    with install(options.concurrency, MODEL_SECONDS) as (office, provider, postgres):
        db, count, faults = office.context.db, options.reviews or 500, []
        for statement in COUNT_ENDINGS.split(";\n"):
            db.execute(statement)
        runs, began = queue(office, count), time.monotonic()
        workers = [office.hire() for _ in range(4)]

        def restart() -> None:
            postgres.crash() if options.crash else postgres.stop()
            time.sleep(options.outage)
            postgres.start()

        for share, fault in ((0.2, workers[0].kill), (0.4, restart), (0.6, workers[1].kill)):
            until(lambda s=share: value(office, "SELECT COUNT(*) FROM endings") >= s * count, 900)
            start = time.monotonic()
            fault()
            faults.append((start - MODEL_SECONDS - KEEPING_SECONDS, time.monotonic()))
        until(office.is_idle, 900)

        sent = defaultdict(list)
        for request in provider.requests:
            sent[request.text].append(request.at)
        lost = [at for times in sent.values() for at in times[:-1]]
        needless = [at for at in lost if not any(start <= at <= end for start, end in faults)]
        endings = sorted(db.query("SELECT run, status FROM endings"))
        once = endings == sorted((run, "done") for run in runs)
        accepted = sum(getattr(office.report(run), "verdict", "") == "ACCEPT" for run in runs)
        print(f"{count} reviews in {time.monotonic() - began:.0f} s; {accepted} accepted.")
        print(f"{len(endings)} endings recorded; each review ended exactly once: {once}.")
        print(f"{len(provider.requests)} calls for {len(sent)} requests; {len(lost)} paid again,")
        print(f"of which {len(needless)} had not been in flight at a fault.")
        sys.exit(not once or accepted != count or bool(needless))


def throughput(options: argparse.Namespace) -> None:
    rates = {}
    for count in (1, 4):
        with install(options.concurrency, MODEL_SECONDS) as (office, _, _):
            hire(office, count)
            began = time.monotonic()
            runs = queue(office, (options.reviews or 25 * options.concurrency) * count)
            until(office.is_idle, 900)
            rates[count] = len(runs) / (time.monotonic() - began)
            assert {office.report(run).verdict for run in runs} == {"ACCEPT"}
            print(f"{count} worker(s): {len(runs)} reviews, {rates[count]:.2f} a second")
    print(f"Four workers give {rates[4] / rates[1]:.2f} times the throughput of one.")
    sys.exit(rates[4] < 3 * rates[1])


def load(options: argparse.Namespace) -> None:
    with install(options.concurrency, 0) as (office, _, postgres):
        [worker], count = hire(office, 1), options.reviews or 500

        def counters() -> dict[str, float]:
            return {
                "worker CPU, ms": 1000 * cpu_seconds(worker.pid),
                "Postgres CPU, ms": 1000 * postgres.cpu(),
                "writing transactions": value(office, "SELECT txid_current()"),
                "stored, KiB": value(office, "SELECT pg_database_size('postgres')") / 1024,
                "WAL, KiB": value(office, "SELECT pg_current_wal_lsn() - '0/0'") / 1024,
            }

        before, began = counters(), time.monotonic()
        queue(office, count)
        connections = value(office, "SELECT numbackends FROM pg_stat_database ORDER BY 1 DESC")
        until(office.is_idle, 900)
        after, seconds = counters(), time.monotonic() - began
        time.sleep(20)
        rested = counters()
        print(f"{count / seconds:.1f} reviews a second, over {connections} connections.")
        print("| | Each review | Each idle second |\n| --- | --- | --- |")
        for name in before:
            busy, idle = (after[name] - before[name]) / count, (rested[name] - after[name]) / 20
            print(f"| {name} | {busy:.1f} | {idle:.1f} |")
        status = Path(f"/proc/{worker.pid}/status").read_text()
        print(f"The worker's peak: {int(status.partition('VmHWM:')[2].split()[0]) // 1024} MiB.")


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (survival, throughput, load)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--reviews", type=int, help="in all; for throughput, for each worker")
    parser.add_argument("--concurrency", type=int, default=4)
    parser.add_argument("--outage", type=float, default=2, help="seconds that Postgres stays down")
    parser.add_argument("--crash", action="store_true", help="stop Postgres without warning")
    arguments = parser.parse_args()
    benchmarks[arguments.benchmark](arguments)
