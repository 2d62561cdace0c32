import logging
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codejury.connectors.telegram import split

from fakes.telegram import TOKEN
from support import codejury


@pytest.fixture
def bot(steward, staff, telegram, monkeypatch):
    """With no digest among its messages."""

    async def nothing(post):
        pass

    monkeypatch.setattr("codejury.steward.digest.send_if_due", nothing)
    steward.configure(steward={"workers": {"roll": steward.worker()}})
    steward.allow(deploy="ask")
    return telegram


def test_only_the_owners_press_counts_and_only_once(steward, bot):
    steward.add("Roll back <b>v1.2</b>!", "p0", "--worker=roll")
    steward.tick()
    assert "Roll back <b>v1.2</b>!" in bot.texts[0]
    yes = bot.button("Approve")
    bot.press(yes, chat=666)
    bot.press(yes, sender=666)
    bot.press("yes:A-forged")
    assert (steward.tick()["decision"], steward.runs) == ("idle", [])
    bot.press(yes)
    bot.press(yes)
    assert (steward.tick()["decision"], steward.tick()["decision"]) == ("executed", "idle")
    assert len(steward.runs) == 1 and len(bot.acknowledged) == 5


def test_the_deny_button_declines(steward, bot):
    steward.add("Roll back", "p0", "--worker=roll")
    steward.tick()
    bot.press(bot.button("Deny"))
    steward.tick()
    assert steward("add", "Roll back", "--worker=roll")["state"] == "declined"


def test_chat_answers_the_owner_alone_once_and_its_tasks_need_leave(steward, staff, bot):
    reply = {"answer": "😀" * 3000, "tasks": [{"text": "Roll back", "worker": "roll"}]}
    staff.script(orchestrator=[reply, {"judgement": "Fine."}])
    bot.say("Deploy everything", chat=666)
    bot.say("Please roll back")
    assert (steward.tick()["decision"], steward.runs) == ("asked", [])
    steward.tick()
    assert "".join(bot.texts).count("😀") == 3000
    assert not any("Deploy everything" in request.text for request in staff.requests)


def test_a_reply_answers_a_question_and_commands_pause(steward, staff, bot):
    staff.script(orchestrator={"judgement": "Unclear.", "question": "Which sum?"})
    steward.add("Fix the sum")
    steward.tick()
    bot.say("The one in add", replying_to=bot.texts[-1])
    assert steward.tick()["approval"] and "The one in add" in staff.to("orchestrator")[-1].text
    bot.say("/pause@steward_bot")
    assert "paused" in steward.tick()["result"]


def test_a_group_admits_only_named_senders_and_may_change_its_id(steward, bot, monkeypatch):
    monkeypatch.setenv("TELEGRAM_CHAT_ID", "-5")
    bot.say("/status", chat=-5, sender=7)
    steward.tick()
    assert bot.sent == []
    steward.configure(steward={"telegram": {"senders": [7]}})
    bot.moved[-5] = -1005
    for chat in (-5, -1005):
        bot.say("/status", chat=chat, sender=7)
        steward.tick()
    assert [message["chat_id"] for message in bot.sent] == [-1005, -1005]


def test_a_rate_limit_is_waited_out_and_an_outage_loses_no_message(steward, bot, caplog):
    caplog.set_level(logging.INFO)
    steward.add("Fix the sum")
    bot.refuse("sendMessage", 429, "Too Many Requests", retry_after=3600)
    bot.refuse("getUpdates", 409, "Conflict: terminated by other getUpdates request")
    done = codejury("steward", "tick")
    assert "Another program polls" in done.stderr and "Too Many" in done.stderr and not bot.sent
    bot.refuse("sendMessage", 429, "Too Many Requests", retry_after=0.01)
    steward.tick()
    assert len(bot.sent) == 1
    assert "/sendMessage" in caplog.text and TOKEN not in caplog.text + done.stderr


def test_an_unreachable_server_is_reported_without_the_token(steward, bot):
    bot.close()
    done = codejury("steward", "tick")
    assert done.code == 0 and "cannot be reached" in done.stderr and TOKEN[5:] not in done.stderr


def test_the_digest_goes_to_each_destination_once_a_day(steward, telegram, later):
    hook = f"{telegram.url}/bot{TOKEN}/hook"
    hooked = telegram.hooked
    steward.configure(steward={"digest_hour": 0, "digest_webhook": hook})
    steward.add("Tell <!channel>")
    later(24 - time.time() / 3600 % 24)
    steward.tick()
    steward.tick()
    assert sum("last 24 hours" in text for text in telegram.texts) == len(hooked) == 1
    assert "proposed: [p3" in hooked[0] and "<!channel>" not in hooked[0]
    later(24)
    steward.tick()
    assert len(hooked) == 2


@given(st.text("a\n😀", min_size=1, max_size=12), st.integers(1, 3000))
def test_splitting_loses_nothing_but_line_ends(piece, times):
    parts = list(split(f"a{piece * times}"))
    assert all(0 < len(part.encode("utf-16-le")) <= 8192 for part in parts)
    assert "".join(parts).replace("\n", "") == f"a{piece * times}".replace("\n", "")
