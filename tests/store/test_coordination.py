import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from codejury.domain.errors import NotFound
from codejury.store.approvals import AlreadyDecided, Approvals
from codejury.store.leases import Leases
from codejury.store.overrides import Overrides, Saved
from codejury.store.vault import Vault


def test_one_of_many_contenders_gets_a_lease(db):
    leases = Leases(db)
    with ThreadPoolExecutor(6) as pool:
        won = list(pool.map(lambda owner: leases.acquire("tick", owner, 600), "abcdef"))
    winner = "abcdef"[won.index(True)]
    leases.release("tick", "stranger")
    assert (won.count(True), leases.holder("tick")) == (1, winner)
    assert leases.renew("tick", winner, 600)
    leases.release("tick", winner)
    assert leases.holder("tick") is None


def test_an_expired_lease_is_taken_over_and_its_old_owner_told(db):
    leases = Leases(db)
    leases.acquire("tick", "old", -1)
    assert leases.holder("tick") is None
    assert leases.acquire("tick", "new", 600)
    assert not leases.renew("tick", "old", 600)


def test_an_approval_is_decided_exactly_once(db):
    inbox = Approvals(db)
    asked = inbox.ask("deploy", "run-1", "Deploy?", {"command": ["make"]})

    def answer(person):
        try:
            return inbox.decide(asked.id, True, by=person).decided_by
        except AlreadyDecided:
            return None

    with ThreadPoolExecutor(6) as pool:
        winners = [person for person in pool.map(answer, "abcdef") if person]
    decided = inbox.get(asked.id)
    assert (decided.status, [decided.decided_by]) == ("approved", winners)
    assert (decided.payload, inbox.list()) == ({"command": ["make"]}, [])


def test_asking_again_adds_nothing_unless_the_action_has_changed(db):
    inbox = Approvals(db)
    first = inbox.ask("deploy", "run-1", "Deploy?", {"base": "a"})
    assert inbox.ask("deploy", "run-1", "Deploy?", {"base": "a"}) == first
    second = inbox.ask("deploy", "run-1", "Deploy?", {"base": "b"})
    assert inbox.list() == [second]
    with pytest.raises(AlreadyDecided, match="expired"):
        inbox.decide(first.id, True)


def test_an_approval_past_its_time_cannot_be_granted(db):
    inbox = Approvals(db)
    late = inbox.ask("deploy", "run-1", "Deploy?", seconds=-1)
    assert (inbox.list(), inbox.list(status="expired")) == ([], [late])
    with pytest.raises(AlreadyDecided, match="expired"):
        inbox.decide(late.id, True)
    with pytest.raises(NotFound):
        inbox.decide("A-absent", True)


def test_a_saved_key_is_encrypted_and_reads_as_unset_once_the_key_file_is_lost(db, tmp_path):
    key_file = tmp_path / ".secret.key"
    overrides = Overrides(db, Vault(key_file))
    overrides.save("GROQ_API_KEY", "dummy-value", secret=True)
    overrides.save("jury.mode", "panel", secret=False)
    overrides.save("language", "ko", secret=False)
    overrides.reset("language")
    assert overrides.read() == Saved({"GROQ_API_KEY": "dummy-value", "jury.mode": "panel"})
    assert "dummy-value" not in str(db.query("SELECT * FROM overrides"))
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    key_file.unlink()
    assert Overrides(db, Vault(key_file)).read() == Saved({"jury.mode": "panel"}, ("GROQ_API_KEY",))


def test_machines_share_secrets_through_a_passphrase_alone(tmp_path):
    sealed = Vault(tmp_path / "a", "shared words").seal(b"token")
    assert Vault(tmp_path / "b", "shared words").open(sealed) == b"token"
    assert Vault(tmp_path / "a", "other words").open(sealed) is None
