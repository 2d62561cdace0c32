"""Telegram's Bot API on loopback, with its limits and its ways of refusing."""

import itertools
import json
import threading

import pytest

from fakes.loopback import Handler, Server

TOKEN = "4242:dummy-bot-token-for-tests"
OWNER = 1001


class Telegram:
    def __init__(self):
        self.sent, self.acknowledged, self.hooked = [], [], []
        self.refusals = {}  # method -> answers to give first
        self.moved = {}  # a group's old id -> its new one
        self._updates, self._ids = [], itertools.count(500)
        self._arrived = threading.Condition()
        self._server = Server(_Handler, self)
        self.url = self._server.url

    def close(self):
        self._server.close()

    @property
    def texts(self):
        return [message["text"] for message in self.sent]

    def button(self, label):
        rows = (m["reply_markup"]["inline_keyboard"][0] for m in self.sent if "reply_markup" in m)
        return [key["callback_data"] for row in rows for key in row if key["text"] == label][-1]

    def say(self, text, chat=OWNER, sender=None, replying_to=None):
        message = {"chat": {"id": chat}, "from": {"id": sender or chat}, "text": text}
        if replying_to:
            message["reply_to_message"] = {"chat": {"id": chat}, "text": replying_to}
        self._arrive(message=message)

    def press(self, data, chat=OWNER, sender=None):
        press = {"id": str(next(self._ids)), "from": {"id": sender or chat}, "data": data}
        self._arrive(callback_query=press | {"message": {"chat": {"id": chat}}})

    def refuse(self, method, status, description="", times=1, **parameters):
        self.refusals[method] = [_refusal(status, description, **parameters)] * times

    def answer(self, token, method, body):
        if token != TOKEN:
            return _refusal(401, "Unauthorized")
        if self.refusals.get(method):
            return self.refusals[method].pop()
        return getattr(self, f"_{method}")(body)

    def _arrive(self, **update):
        with self._arrived:
            self._updates.append({"update_id": next(self._ids), **update})
            self._arrived.notify_all()

    def _getUpdates(self, body):
        with self._arrived:
            self._updates = [u for u in self._updates if u["update_id"] >= body.get("offset", 0)]
            self._arrived.wait_for(lambda: self._updates, body.get("timeout", 0))
            return {"ok": True, "result": self._updates}

    def _sendMessage(self, body):
        keys = body.get("reply_markup", {}).get("inline_keyboard", [[]])[0]
        if new := self.moved.get(body["chat_id"]):
            return _refusal(400, "group chat was upgraded", migrate_to_chat_id=new)
        if not 0 < len(body["text"].encode("utf-16-le")) <= 2 * 4096:
            return _refusal(400, "Bad Request: message is too long")
        if body.get("parse_mode") and set("<>._-!") & set(body["text"]):
            return _refusal(400, "Bad Request: can't parse entities")
        if any(len(key["callback_data"].encode()) > 64 for key in keys):
            return _refusal(400, "Bad Request: BUTTON_DATA_INVALID")
        self.sent.append(body)
        return {"ok": True, "result": {"message_id": next(self._ids)}}

    def _hook(self, body):
        """No part of Telegram: somewhere for a webhook to point at."""
        self.hooked.append(body["text"])
        return {"ok": True}

    def _answerCallbackQuery(self, body):
        self.acknowledged.append(body["text"])
        return {"ok": True, "result": True}


def _refusal(status, description, **parameters):
    return {"ok": False, "error_code": status, "description": description, "parameters": parameters}


class _Handler(Handler):
    def do_POST(self):
        token, method = self.path.removeprefix("/bot").split("/")
        answer = self.server.fake.answer(token, method, json.loads(self.content()))
        self.reply(answer.get("error_code", 200), json.dumps(answer).encode())


@pytest.fixture
def telegram(monkeypatch):
    server = Telegram()
    monkeypatch.setenv("TELEGRAM_API_URL", server.url)
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", TOKEN)
    monkeypatch.setenv("TELEGRAM_CHAT_ID", str(OWNER))
    monkeypatch.setattr("codejury.connectors.telegram.SECONDS_BETWEEN", 0)
    yield server
    server.close()
