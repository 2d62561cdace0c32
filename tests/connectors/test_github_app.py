import pytest

from codejury.domain.errors import UserError

from fakes.calling import call
from fakes.desk import module


def as_app(github, key, action=lambda host: host.project(), app_id="42"):
    return call(github, action, token=None, app_id=app_id, app_private_key=key)


def test_an_app_fetches_posts_and_knows_its_own_comments(hub, tmp_path, monkeypatch):
    (tmp_path / "app.pem").write_text(hub.forge.install_app())
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.setenv("GITHUB_APP_ID", "42")
    monkeypatch.setenv("GITHUB_APP_PRIVATE_KEY", str(tmp_path / "app.pem"))
    push = hub.forge.push_event(hub.open({"new.py": module("BUG: Wrong sum")}))
    for _ in range(2):
        assert hub.hear(push)[0].report.verdict == "REJECT"
    assert [note.author for note in hub.forge.notes] == ["our-jury[bot]"] * 2
    assert len(hub.forge.app_tokens) == 1


def test_a_token_is_renewed_before_its_hour_is_over(github):
    key, github.token_seconds = github.install_app(), 300

    async def outlast_a_token(host):
        github.app_tokens.clear()
        return await host.project()

    assert as_app(github, key, outlast_a_token).default_branch == "main"


def test_a_repository_is_reached_by_its_former_name(github):
    key, github.project_name = github.install_app(), "acme/former-name"
    assert as_app(github, key).default_branch == "main"


def test_a_key_is_taken_however_its_line_ends_were_pasted(github):
    key = github.install_app()
    for line_end in ("\r\n", "\\n", " ", ""):
        assert as_app(github, key.replace("\n", line_end), lambda host: host.me()) == github.login


def test_what_is_wrong_with_an_app_is_named_and_its_key_is_not(github):
    key = github.install_app()
    for wrong in (None, "missing.pem", key[:400], key[:200] + key[300:]):
        with pytest.raises(UserError, match="not an RSA private key") as raised:
            as_app(github, wrong)
        assert key[40:80] not in str(raised.value)
    with pytest.raises(UserError, match="GITHUB_APP_ID"):
        as_app(github, key, app_id="43")
    github.fail("GET", "/installation", 404, "Not Found")
    with pytest.raises(UserError, match="is installed on acme/shop"):
        as_app(github, key)
