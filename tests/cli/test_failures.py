import stat

import click
import pytest

from codejury.cli.failures import explained
from codejury.domain.errors import UserError


def exit_code(error):
    with pytest.raises(SystemExit) as caught, explained():
        raise error
    return caught.value.code


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (UserError("bad"), 2),
        (ExceptionGroup("tasks", [UserError("bad")]), 2),
        (click.ClickException("bad"), 2),
        (KeyboardInterrupt(), 130),
        (click.Abort(), 130),
        (ExceptionGroup("tasks", [UserError("bad"), KeyError()]), 70),
        (SystemExit(1), 1),
    ],
)
def test_only_a_verdict_ends_with_a_verdicts_exit_code(error, code, capsys):
    assert exit_code(error) == code
    assert "Traceback" not in capsys.readouterr().err


def test_a_crash_leaves_a_private_log_without_secrets(home, monkeypatch, capsys):
    home.mkdir()
    (home / ".env").write_text("GROQ_API_KEY=first-dummy-value")
    monkeypatch.setenv("OPENAI_API_KEY", "second-dummy-value")
    assert exit_code(RuntimeError("sent first-dummy-value and second-dummy-value")) == 70
    [log] = (home / "logs").iterdir()
    assert str(log) in capsys.readouterr().err
    assert "RuntimeError: sent" in log.read_text()
    assert "dummy-value" not in log.read_text()
    assert stat.S_IMODE(log.stat().st_mode) == 0o600


def test_a_crash_is_still_reported_when_no_log_can_be_written(home, capsys):
    home.write_text("a file where the folder should be")
    assert exit_code(RuntimeError("the cause")) == 70
    assert "RuntimeError: the cause" in capsys.readouterr().err


def test_an_error_message_cannot_command_the_terminal(capsys):
    exit_code(UserError("no key \x1b]0;title\x07"))
    assert "\x1b" not in capsys.readouterr().err
