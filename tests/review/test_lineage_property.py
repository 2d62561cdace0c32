"""However work moves about in git, a fault that was reported once blocks until it is mended."""

import random

import pytest

from fakes.prover import ruling
from juries import CLEAN, configure, finding, found, review, seat

BASE = "def load(user):\n    require_admin(user)\n    return read(user.id)\n"
FAULTS = (
    "\n\ndef export(user):\n    return read(user.id)\n",
    "\n\ndef export(user):\n    return read(user.id, everything=True)\n",
    "\n\ndef export(person):\n    return read(\n        person.id,\n    )\n",
)


class Work:
    """The juror speaks once. The prover is right whenever it is asked."""

    def __init__(self, repo, chance):
        self.repo, self.chance, self.log = repo, chance, []
        self.number, self.branch = 0, "topic"
        self.path = chance.choice(["users.py", "export.py"])
        repo.commit({"users.py": BASE})
        repo.git("switch", "-qc", "topic")
        self.write(FAULTS[0])

    def write(self, code, path=None):
        self.code, self.path = code, path or self.path
        self.repo.write({self.path: (BASE if self.path == "users.py" else "") + code})

    def play(self):
        moves = [name for name in dir(self) if name.startswith("move_")]
        for name in self.chance.sample(moves, self.chance.randint(1, 3)):
            self.number += 1
            self.log.append(name)
            getattr(self, name)()
        self.repo.write({"NOTES.md": f"Step {self.number}\n"})

    def move_commit(self):
        self.repo.commit({"LOG.md": f"Entry {self.number}\n"})

    def move_reword(self):
        self.write(self.chance.choice(FAULTS))

    def move_file(self):
        self.repo.write({self.path: BASE if self.path == "users.py" else None})
        self.write(self.code, f"part_{self.number}.py")

    def move_branch(self):
        self.branch = f"topic-{self.number}"
        self.repo.git(*self.chance.choice([("switch", "-qc"), ("branch", "-m")]), self.branch)

    def move_rebase(self):
        self.move_commit()
        self.repo.git("switch", "-q", "main")
        self.repo.commit({"NEWS.md": f"Theirs, {self.number}\n"})
        self.repo.git("rebase", "-q", "main", self.branch)

    def move_origin(self):
        self.repo.git("config", "remote.origin.url", f"git@example.com:a/{self.number}")


@pytest.mark.parametrize("seed", [103, 105, 112, 113, 117, 122, 200, 201])
def test_a_fault_blocks_until_it_is_mended(repo, provider, home, seed):
    configure(home, jury={"mode": "single", "single": [seat("a")]})
    work = Work(repo, random.Random(seed))
    provider.script([found(finding(path=work.path, line=7, quote="return read(user.id)")), CLEAN])
    provider.script_prover(ruling("uphold"))
    assert review(provider)["verdict"] == "REJECT"
    for _ in range(4):
        work.play()
        assert review(provider)["verdict"] == "REJECT", " ".join(work.log)
        work.log.append("review")
    work.write("\n\ndef export(user):\n    return load(user)\n")
    provider.script_prover(ruling("fixed", quote="return load(user)"))
    assert review(provider)["verdict"] == "ACCEPT", work.log
