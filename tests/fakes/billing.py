"""A prompt cache that works as Anthropic and OpenAI document theirs.

A prefix is stored only where a request marks it, for one model and one set of tools, from 1,024
tokens up, and can be read only once the reply that stored it has begun. OpenAI marks the end of
each request by itself. Anthropic takes four marks, looks 20 blocks back from each, and forgets
the messages when `tool_choice` changes. Bedrock caches GPT-5.6's prompts only through Responses.
"""

import json

from fakes.envelopes import BYTES_PER_TOKEN

MARKS = ("cache_control", "prompt_cache_breakpoint")
FEWEST_TOKENS = 1024
LOOKBACK = 20


class PromptCache:
    def __init__(self):
        self._stored = set()

    def read(self, request):
        """Sets the request's cached and written tokens. Returns what its reply will store."""
        if "openai.gpt-5.6" in request.model and request.protocol != "responses":
            return set()
        prefixes = list(_prefixes(request))
        marked = [at for at, (_, _, mark) in enumerate(prefixes) if mark]
        if "claude" in request.model:
            assert len(marked) <= 4
            reach = {at - back for at in marked for back in range(min(at + 1, LOOKBACK))}
        else:
            marked.append(len(prefixes) - 1)
            reach = range(len(prefixes))
        hits = (prefixes[at][1] for at in reach if prefixes[at][0] in self._stored)
        stored = [prefixes[at] for at in marked if prefixes[at][1] >= FEWEST_TOKENS]
        request.cached = max(hits, default=0)
        request.cache_written = max([0, *(tokens - request.cached for _, tokens, _ in stored)])
        return {key for key, _, _ in stored}

    def write(self, entries):
        self._stored |= entries


def _prefixes(request):
    """For each block: what identifies the prompt up to it, its tokens, and whether it is marked."""
    body = request.body
    settings = ("tools", "thinking", "reasoning", "output_config", "text", "response_format")
    key, size = json.dumps([request.model, *map(body.get, settings)]), 0
    system = body.get("system") or body.get("instructions") or []
    messages = body.get("messages") or body["input"]
    for number, message in enumerate([{"content": system}, *messages]):
        if number == 1 and "claude" in request.model:
            key += json.dumps(body.get("tool_choice"))
        content = message.get("content") or [message]
        for block in [{"text": content}] if isinstance(content, str) else content:
            text = block.get("text") or block.get("content") or block.get("output")
            rest = {name: value for name, value in block.items() if name not in MARKS}
            key = str(hash(key + (text if isinstance(text, str) else json.dumps(rest))))
            size += len(text.encode()) if isinstance(text, str) else 0
            yield key, size // BYTES_PER_TOKEN, any(name in block for name in MARKS)
