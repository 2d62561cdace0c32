"""The one way to ask a model."""

import contextlib
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from codejury.domain.change import Tree
from codejury.domain.events import Emit, Notice, ignore
from codejury.domain.masking import Masker
from codejury.domain.seats import Route, Seat
from codejury.domain.usage import Usage
from codejury.models.agents.snapshots import Snapshots
from codejury.models.backends import Backend, CliBackend, Endpoint
from codejury.models.client import ModelClient, SharedClientState
from codejury.models.conversation import AnswerCache, Conversation, Question, Unanswered
from codejury.models.exchange import CliTask, Fault, ModelGone, ModelRequest, PromptTooLarge, Tokens
from codejury.models.limits import estimate, prompt_tokens
from codejury.models.pacing import Lane, Pace, seconds_of_waiting
from codejury.models.pricing import Tariffs
from codejury.models.profile import Profile, digest
from codejury.models.routing import Router
from codejury.models.schemas import strict_schema
from codejury.models.spending import Budget
from codejury.models.transports import HttpTransport, ProcessTransport, Transport
from codejury.models.types import Answer, Forfeit, ListReply, Prompt, Tool
from codejury.settings.references import header_values, looks_random
from codejury.settings.schema import Settings
from codejury.settings.schema.models import HttpBackend
from codejury.settings.schema.review import SeatSpec
from codejury.settings.variables import secret_values
from codejury.store.database import Database
from codejury.store.journal import Journal, ModelFacts
from codejury.store.spend import Ledger, Payer

T = TypeVar("T")

_LONGEST_REASON = 500
_TYPICAL_REPLY_TOKENS = 1000


class Models:
    """A run's models. `max_cost` also covers the run's earlier processes and its child runs.

    `reuse=False` asks afresh. `scope_to_run` keeps answers from being reused by other runs.
    `ticket` is billed for each question that names none.
    """

    def __init__(
        self,
        settings: Settings,
        env: Mapping[str, str],
        db: Database,
        *,
        run: str,
        emit: Emit = ignore,
        max_cost: float | None,
        reuse: bool = True,
        scope_to_run: bool = False,
        ticket: str | None = None,
    ) -> None:
        self.router = Router(settings, env)
        keys = [*secret_values(env), *_backend_keys(settings, env)]
        headers = header_values(settings.llm, env)
        self.masker = Masker([*keys, *filter(looks_random, headers)])
        # A plain word that is sent as a header is hidden in a gateway's errors, but not in code.
        self._error_masker = Masker([*keys, *headers])
        self._mask = lru_cache(maxsize=64)(self.masker.mask)  # seats share their context
        self._llm = llm = settings.llm
        self._env = env
        self._run = run
        self._ticket = ticket
        self._emit = emit
        self._reuse = reuse
        self._scope = run if scope_to_run else None
        self._journal = Journal(db)
        self._facts = ModelFacts(db)
        self._tariffs = Tariffs(llm.prices, self._facts)
        ledger = Ledger(db)
        if max_cost is not None:
            ledger.set_ceiling(run, max_cost)
        spending = Budget(ledger, llm)
        self._shared = SharedClientState(
            llm, settings.error_handling.max_retries, spending, emit, self._excerpt
        )
        self._cleanup = contextlib.AsyncExitStack()
        self._snapshots = Snapshots(self.masker, self._cleanup)
        self._providers: dict[str, tuple[Transport, Lane]] = {}
        self._paces: dict[str, Pace] = {}
        self._lines: dict[str, ModelClient] = {}
        self._noted: set[str] = set()
        self.stand_ins: dict[str, Route] = {}  # the fallback that answered, by seat

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._cleanup.aclose()

    @property
    def usage(self) -> Usage:
        """Of the calls made through this object. The ledger has a whole run's."""
        return self._shared.spending.usage

    async def ask(
        self,
        seat: Seat,
        prompt: Prompt,
        reply: type[T],
        *,
        stage: str,
        tools: Sequence[Tool] = (),
        max_lookups: int = 0,
        max_turns: int = sys.maxsize,
        tree: Tree | None = None,
        ticket: str | None = None,
        verbatim: bool = False,
        repair: bool = True,
        masker: Masker | None = None,
    ) -> Answer[T] | Forfeit:
        """Ask the seat's model, then its fallbacks. `tree` is what a CLI may read.

        Secrets in the answer are masked, unless it is code to be written `verbatim`.
        Without `repair`, an unusable reply is not worth a second call. `masker` stands in for ours.
        """
        self._give_notes()
        request = ModelRequest(
            prompt=self._masked(prompt, masker), tools=tuple(tools), schema=strict_schema(reply)
        )
        task = CliTask(Payer(self._run, stage, seat.id, ticket or self._ticket), seat.timeout, tree)
        question = Question(request, reply, task, max_lookups, max_turns, verbatim, repair)
        reasons: list[str] = []
        partial: Any = None
        failed: list[Conversation[T]] = []
        fits = None
        routes = [seat.route, *seat.fallbacks]
        for place, route in enumerate(routes):
            client = self._client(route)
            read = tree.id if tree and self.router.is_agent(route) else None
            scope = digest(self._identity(route), seat.id, read, self._scope)
            memory = AnswerCache(self._journal, self._reuse, scope)
            talk = Conversation(question, client, memory, masker or self.masker, self._emit)
            try:
                answer = await talk.hold()
                self.stand_ins |= {seat.id: route} if route != seat.route else {}
                if not (failed and isinstance(listed := answer.value, ListReply)):
                    return answer
                whole = listed.with_omitted(partial) if partial else listed
                if not all(earlier.is_made_up_by(whole) for earlier in failed):
                    reasons.append(f"then {route} left out what could not be read")
                    return Forfeit("; ".join(reasons), partial=whole)
                return Answer(cast(T, whole), answer.route, answer.replayed, answer.turns)
            except Fault as fault:
                failed.append(talk)
                client.tell(task, "failed", str(fault))
                reason = self._excerpt(str(fault))
                reasons.append(f"then {route}: {reason}" if reasons else reason)
                if isinstance(said := talk.reported(), ListReply):
                    partial = said.with_omitted(partial) if partial else said
                if isinstance(fault, ModelGone):
                    routes[place + 1 : place + 1] = self._successor(route, routes)
                elif isinstance(fault, Unanswered):
                    partial, fits = partial or fault.partial, fault.fits
                elif isinstance(fault, PromptTooLarge):
                    fits = client.profile.limits.budget
                if fits is not None:
                    return Forfeit("; ".join(reasons), min(fits, prompt.size * 9 // 10), partial)
        return Forfeit("; ".join(reasons), partial=partial)

    async def edit(
        self,
        seat: Seat,
        prompt: Prompt,
        folder: Path,
        *,
        stage: str = "dev",
        ticket: str | None = None,
    ) -> Answer[str] | Forfeit:
        """Have an agent CLI change the files in a folder. Its value is what the CLI said.

        It is never replayed or retried, as a failed run may have left edits behind.
        """
        self._give_notes()
        client = self._client(seat.route)
        task = CliTask(Payer(self._run, stage, seat.id, ticket), seat.timeout, folder=folder)
        try:
            said = await client.send(ModelRequest(prompt=self._masked(prompt)), task)
            if said.ending == "failed":
                raise Fault(f"{seat.route} failed: {said.why}")
        except Fault as fault:
            client.tell(task, "failed", str(fault))
            return Forfeit(self._excerpt(str(fault)))
        client.tell(task, "answered", cost=said.cost_usd)
        return Answer(self.masker.mask(said.text).strip(), seat.route)

    async def dev_seat(self) -> Seat | None:
        """Dev's seat. Only `CODING_PROVIDER=auto` seats a CLI for being there and signed in."""
        if (self._llm.stages.dev_provider or "").strip().lower() == "auto":
            from codejury.models.agents.running import signed_in

            seat = self.router.seat(SeatSpec(backend="claude"), "dev", "dev")
            claude = seat and self.router.backend(seat.route)
            if isinstance(claude, CliBackend) and await signed_in(claude, self._env):
                return seat
        return self.router.role("dev")

    def budget(self, seat: Seat) -> int:
        """The prompt bytes that one request can hold."""
        return self._client(self._first_usable(seat)).profile.limits.budget

    def identity(self, seat: Seat) -> str:
        """Differs whenever the seat's endpoint, model or params do."""
        return self._identity(seat.route)

    def forecast(self, requests: Iterable[tuple[Seat, int]]) -> tuple[float | None, float]:
        """For prompts of these sizes: the likely cost, and seconds spent waiting on rate limits."""
        costs = []
        queues: dict[tuple[str, int], list[int]] = {}
        for seat, size in requests:
            profile = self._client(self._first_usable(seat)).profile
            costs.append(profile.tariff().cost(Tokens(estimate(size), _TYPICAL_REPLY_TOKENS)))
            if limit := profile.tokens_per_minute:
                tokens = prompt_tokens(size) + profile.limits.cap(size)
                queues.setdefault((str(profile.route), limit), []).append(tokens)
        waits = (seconds_of_waiting(queue, limit) for (_, limit), queue in queues.items())
        return None if None in costs else sum(filter(None, costs)), max(waits, default=0.0)

    def _successor(self, gone: Route, listed: list[Route]) -> list[Route]:
        found = [route for route in self.router.successors(gone) if route not in listed][:1]
        for route in found:
            self.router.notes.add(f"{gone} is no longer offered, so {route} is asked instead.")
        self._give_notes()
        return found

    def _first_usable(self, seat: Seat) -> Route:
        usable = (r for r in (seat.route, *seat.fallbacks) if not self.router.missing(r))
        return next(usable, seat.route)

    def _identity(self, route: Route) -> str:
        backend = self.router.backend(route)
        place = (
            (backend.url(""), backend.format) if isinstance(backend, Endpoint) else backend.template
        )
        return digest(place, route.model, route.params)

    def _client(self, route: Route) -> ModelClient:
        key = digest(route)
        if key not in self._lines:
            backend = self.router.backend(route)
            if route.provider not in self._providers:
                self._providers[route.provider] = self._connect(backend)
            transport, lane = self._providers[route.provider]
            profile = Profile(
                route, backend, self._llm.max_output_tokens, self._tariffs, self._facts
            )
            pace = self._paces.setdefault(str(route), Pace())
            self._lines[key] = ModelClient(profile, transport, lane, pace, self._shared)
        return self._lines[key]

    def _connect(self, backend: Backend) -> tuple[Transport, Lane]:
        width = self._llm.max_parallel
        lane = Lane(min(width, self._llm.max_parallel_local) if backend.local else width)
        if isinstance(backend, Endpoint):
            return HttpTransport(backend, self._cleanup), lane
        return ProcessTransport(backend, self._env, self._snapshots), lane

    def _masked(self, prompt: Prompt, masker: Masker | None = None) -> Prompt:
        mask = masker.mask if masker else self._mask
        parts = (prompt.system, prompt.shared, prompt.brief)
        return Prompt(*(mask(part.encode(errors="replace").decode()) for part in parts))

    def _excerpt(self, text: str) -> str:
        """Masked before it is shortened, so that no half of a key is left."""
        line = " ".join(self._error_masker.mask(text).replace("\0", "").split())
        line = line.encode(errors="replace").decode()
        return line if len(line) <= _LONGEST_REASON else line[:_LONGEST_REASON] + "…"

    def _give_notes(self) -> None:
        for note in sorted(self.router.notes - self._noted):
            self._noted.add(note)
            self._emit(Notice(note))


def _backend_keys(settings: Settings, env: Mapping[str, str]) -> list[str]:
    backends = (b for b in settings.llm.backends.values() if isinstance(b, HttpBackend))
    return [env.get(backend.api_key_env or "", "") for backend in backends]
