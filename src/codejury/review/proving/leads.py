"""What jurors looked up on the way to a finding, so that the prover need not ask again."""

import json
import re
from collections.abc import Sequence

from codejury.domain.findings import Finding
from codejury.models.exchange import ToolCall
from codejury.models.lookups import look_up
from codejury.models.types import Tool
from codejury.review.jury.readings import JurorProgress


def leads_of(records: Sequence[JurorProgress], finding: Finding) -> list[ToolCall]:
    """The lookups of its reporters for a file or a name that it mentions."""
    said = set(_names(f"{finding.path} {finding.title} {finding.body} {finding.quote}"))
    calls = (
        ToolCall(lookup.tool, lookup.arguments)
        for record in records
        for reading in record.readings.values()
        if any(found.id == finding.id for found in reading.findings)
        for lookup in reading.lookups
    )
    return [call for call in dict.fromkeys(calls) if said.intersection(_subject(call))]


async def looked_up(calls: Sequence[ToolCall], tools: Sequence[Tool], room: int) -> str:
    """As many results as fit whole."""
    parts = []
    for call in dict.fromkeys(calls):
        asked = json.loads(call.arguments)
        text = f"## {asked.get('verb')} {asked.get('query')}\n{await look_up(call, tools)}"
        if (size := len(text.encode(errors="replace"))) <= room:
            parts.append(text)
            room -= size
    return "\n".join(["# What the jurors looked up", *parts]) if parts else ""


def _subject(call: ToolCall) -> list[str]:
    return _names(str(json.loads(call.arguments).get("query") or ""))


def _names(text: str) -> list[str]:
    """Without folders, which most of a project's files share."""
    return re.findall(r"(?<![\w.-])[^\W\d][\w-]{3,}+(?!/)|(?<=\.)[^\W\d]\w{4,}+", text)
