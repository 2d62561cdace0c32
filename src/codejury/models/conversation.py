"""One question to one model: its lookups, a second chance for a bad reply, and the journal."""

from typing import Generic, TypeVar, cast

import msgspec
from msgspec import Struct, structs

from codejury.domain.events import Emit, UnusableReply
from codejury.domain.masking import Masker
from codejury.models import lookups, prompts, replies
from codejury.models.client import CallState, ModelClient
from codejury.models.exchange import CliTask, Completion, Fault, ModelRequest, ToolCall, Turn
from codejury.models.profile import digest
from codejury.models.types import Answer, ListReply, ProseReply
from codejury.store.journal import Journal

T = TypeVar("T")

_ROOM_FOR_A_LOOKUP = 1500  # bytes
_KEPT_REPLY = 50_000  # bytes of a reply that could not be read


class Unanswered(Fault):
    def __init__(self, message: str, partial: object = None, fits: int | None = None) -> None:
        super().__init__(message)
        self.partial = partial
        self.fits = fits


class Question(Struct, Generic[T], frozen=True):
    request: ModelRequest
    reply: type[T]
    task: CliTask
    max_lookups: int
    max_turns: int
    verbatim: bool
    repair: bool


class AnswerCache(Struct, frozen=True):
    journal: Journal
    reuse: bool
    scope: str  # everything besides the request on which the answer depends


class Conversation(Generic[T]):
    def __init__(
        self,
        question: Question[T],
        client: ModelClient,
        memory: AnswerCache,
        masker: Masker,
        emit: Emit,
    ) -> None:
        self._question = question
        self._client = client
        self._memory = memory
        self._masker = masker
        self._emit = emit
        self._request = question.request
        self._lookups_left = question.max_lookups
        self._may_repair = question.repair
        self._cost: float | None = 0.0
        self._paid = False
        self._unusable: list[Completion] = []

    async def hold(self) -> Answer[T]:
        if not self._may_look_up(0):
            self._request = structs.replace(self._request, tools=())
        while True:
            said = self._recall() or await self._next_completion()
            meaning = self._meaning(said)
            if not isinstance(meaning, list):
                turns = len(self._request.turns) + 1
                state: CallState = "answered" if self._paid else "replayed"
                self._client.tell(self._question.task, state, cost=self._cost)
                return Answer(meaning, self._client.profile.route, not self._paid, turns)
            await self._look_up(said, meaning)

    def reported(self) -> T | None:
        """What a list's model had said by the time that it failed, for whatever cause."""
        if not issubclass(self._question.reply, ListReply):
            return None
        heard = [*(turn.said for turn in self._request.turns), *self._unusable]
        partial = replies.salvage([t for said in heard for t in _texts(said)], self._question.reply)
        return partial and self._masked(partial)

    def is_made_up_by(self, answer: ListReply) -> bool:
        """Whether the answer can stand for all that could not be read here."""
        unread = (replies.unsalvaged(_texts(said), type(answer)) for said in self._unusable)
        return all(map(answer.makes_up_for, unread))

    def _key(self) -> str:
        request = self._request
        # A stored turn is in one protocol's form, and can be replayed only in that.
        form = self._client.profile.avoid & {"chat", "tools"}
        tools = [tool.name for tool in request.tools]
        return digest(
            self._memory.scope, form, request.prompt, request.turns, tools, request.schema
        )

    def _recall(self) -> Completion | None:
        stored = self._memory.journal.get(self._key()) if self._memory.reuse else None
        said = msgspec.json.decode(stored, type=Completion) if stored else None
        return said if said and not self._problem(said) else None

    async def _next_completion(self) -> Completion:
        """A valid turn, journalled before anything else can interrupt."""
        said = await self._send(self._request)
        if problem := self._problem(said, wary=self._may_repair):
            self._keep(said, problem)
            if self._may_repair:
                self._may_repair = False
                self._client.tell(self._question.task, "retrying", f"unusable reply: {problem}")
                said = await self._send(self._repair_request(said, problem))
                if problem := self._problem(said):
                    self._keep(said, problem)
            if problem:
                raise Unanswered(f"the reply is unusable: {problem}", self._salvage())
        meaning = self._meaning(said)
        if not isinstance(meaning, list):
            said = Completion(msgspec.json.encode(self._masked(self._whole(meaning))).decode())
        self._memory.journal.put(self._key(), msgspec.json.encode(said))
        return said

    def _whole(self, answer: T) -> T:
        """A second attempt can't take back, by silence, what the first one reported."""
        if not isinstance(answer, ListReply):
            return answer
        whole: ListReply = answer
        on_the_way = [turn.said for turn in self._request.turns]
        for said in reversed([*on_the_way, *self._unusable]):
            if earlier := replies.salvage(_texts(said), type(whole)):
                whole = whole.with_omitted(earlier)
        if not self.is_made_up_by(answer):
            reason = "it reported something that could not be read, and then left it out"
            raise Unanswered(reason, self._masked(cast(T, whole)))
        return cast(T, whole)

    async def _send(self, request: ModelRequest) -> Completion:
        said = await self._pay_for(request, roomy=False)
        if said.ending == "cut":
            self._keep(said, "it was cut off")
            said = await self._send_with_more_room(request, self._salvage())
        if said.ending == "failed":
            raise Unanswered(f"it gave no answer: {said.why}", self._salvage())
        return said

    async def _send_with_more_room(self, request: ModelRequest, partial: T | None) -> Completion:
        limits, reason = self._client.profile.limits, "the reply was cut off at its length limit"
        if limits.cap(request.size, roomy=True) <= limits.cap(request.size):
            crowded = request.size > limits.budget // 2  # a smaller prompt would leave room
            raise Unanswered(reason, partial, limits.budget // 2 if crowded else None)
        self._client.tell(self._question.task, "retrying", "cut off; with a larger cap")
        try:
            said = await self._pay_for(request, roomy=True)
        except Fault as fault:
            raise Unanswered(f"{reason}, and then {fault}", partial) from fault
        if said.ending == "cut":
            self._keep(said, "it was cut off")
            raise Unanswered(reason, self._salvage())
        return said

    async def _pay_for(self, request: ModelRequest, *, roomy: bool) -> Completion:
        said = await self._client.send(request, self._question.task, roomy=roomy)
        self._paid = True
        self._cost = (
            None if said.cost_usd is None or self._cost is None else self._cost + said.cost_usd
        )
        return said

    def _meaning(self, said: Completion, *, wary: bool = False) -> T | list[ToolCall]:
        """The answer, or the lookups that come before it."""
        offered = {tool.name for tool in self._request.tools}
        calls = list(said.calls) or lookups.written_calls(said.text)
        wanted = any(call.name in offered for call in calls)
        # Text beside a native lookup is only a remark on the way to the answer.
        spoken = issubclass(self._question.reply, ProseReply)
        texts = [] if wanted and (said.calls or spoken) else [said.text]
        try:
            answer = replies.parse(
                [*texts, *(call.arguments for call in calls)], self._question.reply, wary=wary
            )
            if isinstance(answer, ListReply) and answer.is_empty():
                _require_no_pending(calls, type(answer))
            return answer
        except replies.Invalid:
            if not wanted:
                raise
        if not self._request.may_call:
            raise replies.Invalid("it asks for a lookup, and none remain")
        if not all(map(lookups.well_formed, calls)):
            raise replies.Invalid("a lookup's arguments are not a JSON object")
        return calls

    def _problem(self, said: Completion, *, wary: bool = False) -> str | None:
        try:
            self._meaning(said, wary=wary)
        except replies.Invalid as problem:
            return str(problem)
        return None

    def _keep(self, said: Completion, problem: str) -> None:
        self._unusable.append(said)
        text = _clip(self._masker.mask("\n".join(_texts(said))), _KEPT_REPLY)
        seat, model = self._question.task.payer.seat, str(self._client.profile.route)
        self._emit(UnusableReply(seat, model, _clip(self._masker.mask(problem), 500), text))

    def _salvage(self) -> T | None:
        texts = [text for said in self._unusable for text in _texts(said)]
        partial = replies.salvage(texts, self._question.reply)
        return partial and self._masked(partial)

    def _masked(self, answer: T) -> T:
        """An agent can come by a secret that no prompt held, and answers are stored and posted."""
        if self._question.verbatim:
            return answer
        masked = self._masker.mask_within(msgspec.json.decode(msgspec.json.encode(answer)))
        return msgspec.convert(masked, self._question.reply)

    def _repair_request(self, said: Completion, problem: str) -> ModelRequest:
        note = prompts.load(__package__, "repair", problem=problem)
        text = replies.without_reasoning("\n".join(_texts(said))).strip()
        turn = Turn(Completion(_clip(text, max(200, self._room())) or "(nothing)"), note=note)
        return structs.replace(self._request, turns=(*self._request.turns, turn), may_call=False)

    async def _look_up(self, said: Completion, calls: list[ToolCall]) -> None:
        granted = calls[: self._lookups_left]
        self._lookups_left -= len(granted)
        each = max(200, (self._room() - len(said.text)) // len(granted) - 200)
        found = [await lookups.look_up(call, self._request.tools) for call in granted]
        results = [_clip(self._masker.mask(text), each) for text in found]
        results += ["Not run: no lookups remain."] * (len(calls) - len(granted))
        more = self._may_look_up(len(self._request.turns) + 1, sum(map(len, results)))
        note = "" if more else prompts.load(__package__, "last_lookup")
        if said.calls:
            turn = Turn(said, tuple(results), note)
        else:
            labelled = (
                f"{c.name}({c.arguments}):\n{r}" for c, r in zip(calls, results, strict=True)
            )
            turn = Turn(said, note="\n\n".join([*labelled, note]).strip())
        self._request = structs.replace(
            self._request, turns=(*self._request.turns, turn), may_call=more
        )

    def _may_look_up(self, turns: int, pending_bytes: int = 0) -> bool:
        limits = self._client.profile.limits
        # Where each turn takes up a minute's allowance, one round of lookups has to do.
        slow = (
            turns > 0
            and self._request.size * 2 > limits.budget
            and self._client.profile.tokens_per_minute == limits.tokens
        )
        roomy = self._room() - pending_bytes >= _ROOM_FOR_A_LOOKUP
        return (
            self._lookups_left > 0 and turns + 1 < self._question.max_turns and roomy and not slow
        )

    def _room(self) -> int:
        return self._client.profile.limits.budget - self._request.size


def _require_no_pending(calls: list[ToolCall], reply: type[ListReply]) -> None:
    """A model that still wants to look has not finished. Some send the answer itself as a call."""
    for call in calls:
        try:
            replies.parse([call.arguments], reply)
        except replies.Invalid:
            raise replies.Invalid(f"it calls `{call.name}`, which is not on offer") from None


def _texts(said: Completion) -> list[str]:
    return [said.text, *(call.arguments for call in said.calls)]


def _clip(text: str, size: int) -> str:
    data = text.encode(errors="replace")
    return data.decode() if len(data) <= size else data[:size].decode(errors="ignore") + "\n[cut]"
