"""Repositories, search, a symbol's neighbours, and notes."""

from collections import defaultdict
from typing import Annotated, Any

from fastapi import Query, Request, Response
from msgspec.structs import replace

from codejury.accounts import repositories
from codejury.app import knowledge
from codejury.app.context import AppContext
from codejury.domain.errors import UserError
from codejury.store.runs import Runs
from codejury.web.access import Here
from codejury.web.pages.runs import activity
from codejury.web.rendering import page
from codejury.web.routes import Pages
from codejury.workers import jobs

pages = Pages()
Words = Annotated[str, Query(max_length=20_000)]


@pages.get("/knowledge", "viewer")
async def knowledge_base(
    request: Request, context: Here, repository: str = "", q: Words = "", symbol: Words = ""
) -> Response:
    sources, runs = repositories.added(context), Runs(context.db)
    source = repositories.find(context, repository) if repository else next(iter(sources), None)
    found: dict[str, Any] = dict.fromkeys(("run", "answer", "code", "memory", "problem"))
    if source:
        for run in runs.list(kind=jobs.INDEX, repository=source.repository, limit=1):
            found |= {"run": run, "activity": activity(run, runs.events(run.id))}
            found["indexed"] = runs.result(run.id, dict[str, Any])
        try:
            if q.strip() or symbol:
                found |= await _asked(await repositories.inside(context, source), q, symbol)
            else:
                found["memory"] = knowledge.memory(context, source.repository)
        except UserError as error:
            found["problem"] = str(error)
    started_in = request.app.state.cwd
    suggested = started_in if not sources and (started_in / ".git").exists() else ""
    values = {"source": source, "q": q, "symbol": symbol, "suggested": suggested}
    return page(request, context, "knowledge.html", **values, **found)


async def _asked(context: AppContext, q: str, symbol: str) -> dict[str, Any]:
    # Long code is cut. A summary is for models, and its lines would get the wrong numbers here.
    plain = replace(context.settings.knowledge, snippet_summarize=False)
    context = replace(context, settings=replace(context.settings, knowledge=plain))
    if symbol:
        code = await knowledge.query(context, "snippet", symbol, 1)
        neighbours = defaultdict(list)
        for hit in (await knowledge.query(context, "expand", symbol, 200)).hits[1:]:
            neighbours[hit.relation or "related"].append(hit)
        return {"code": code.hits, "neighbours": neighbours}
    return {"answer": await knowledge.query(context, "search", q, 20)}
