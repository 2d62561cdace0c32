"""The knowledge base of one repository: search, and the verbs about names and files."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from codejury.domain.change import Repository, Tree
from codejury.domain.errors import UserError
from codejury.domain.events import Emit, Notice, ignore
from codejury.knowledge.code_graph.graph import Graph
from codejury.knowledge.indexing import local_models
from codejury.knowledge.indexing.index import Index, index_file, short_name
from codejury.knowledge.indexing.library import IndexedFiles
from codejury.knowledge.indexing.sources import Checkout, FileSource, TreeSource
from codejury.knowledge.indexing.vectors import Vectors
from codejury.knowledge.lookups.commands import Lookups
from codejury.knowledge.lookups.hits import Hit, hit_of
from codejury.knowledge.lookups.snippets import Snippets
from codejury.knowledge.notes import Notebook
from codejury.knowledge.retrieval import similar
from codejury.knowledge.retrieval.candidates import Candidate
from codejury.knowledge.retrieval.model_help import KnowledgeModel
from codejury.knowledge.retrieval.query import Query, read_query
from codejury.knowledge.retrieval.search import Helpers, retrieve
from codejury.settings.schema import Settings
from codejury.store.database import Database
from codejury.store.notes import Notes

if TYPE_CHECKING:
    from codejury.models.asking import Models

_WITH_SOURCE = 5  # hits
_HIT_CHARS = 1500
_JUDGED_CHARS = 500
_FILES_WHEN_LAZY, _FILES = 60, 2000  # read for one question


class Knowledge(Lookups):
    def __init__(
        self,
        settings: Settings,
        home: Path,
        repository: Repository,
        library: IndexedFiles,
        *,
        db: Database | None,
        models: "Models | None",
        emit: Emit,
        lazy: bool,
    ) -> None:
        own = self.settings = settings.knowledge
        self._home, self._repository, self._db, self._emit = home, repository, db, emit
        self._adviser, self._lazy = KnowledgeModel(models, emit), lazy
        named = has_own_model(settings)
        snippets = Snippets(
            library, own.snippet_summarize, self._adviser.summary if named else None
        )
        most_files = _FILES_WHEN_LAZY if lazy else _FILES
        super().__init__(Graph(library), snippets, linked=own.graph_enabled, most_files=most_files)
        self.vectors: Vectors | None = None
        if own.graph_enabled and own.local_embeddings and own.index_mode == "full":
            folder = home / Path(own.vectors_path).expanduser() / short_name(repository)
            model = own.embedding_model or local_models.DEFAULT_EMBEDDER
            self.vectors = Vectors(folder, model, home / "models")

    @functools.cached_property
    def notebook(self) -> Notebook:
        assert self._db, "open_knowledge was given no database"
        return Notebook(Notes(self._db, self._repository.id), self.settings)

    async def search(self, text: str, limit: int = 10) -> list[Hit]:
        query = read_query(text)
        if self.library.unindexed:
            await self.library.ensure(await self._worth_indexing(query))
        commits = await self._history() if self.settings.graph_expansion else []
        helpers = Helpers(
            self._nearest if self.vectors and self.vectors.started and not self._lazy else None,
            self._judge if self.settings.rerank_mode in ("llm", "cross-encoder") else None,
            lambda path: similar.changed_with(path, commits, self.library.ids),
        )
        found = await retrieve(self.graph, query, self.settings, helpers, limit)
        shown = found[:_WITH_SOURCE] if self.settings.snippet_context else []
        texts = await self.library.lines({candidate.path for candidate in shown})
        sources = await asyncio.gather(
            *(self.snippets.fit(_lines(c, texts), c.passage.start, _HIT_CHARS) for c in shown)
        )
        return [_hit(c, sources[n] if n < len(sources) else "") for n, c in enumerate(found)]

    async def expand(self, name: str) -> list[Hit]:
        """One hop from a symbol, along every kind of edge."""
        symbol = (await self.symbols(name))[0]
        exact = f"{symbol.path}::{symbol.definition.name}"
        tests = await self.tests(exact)
        tested = {(hit.path, hit.symbol) for hit in tests}
        callers = [hit for hit in await self.callers(exact) if (hit.path, hit.symbol) not in tested]
        groups = [callers, await self.callees(exact) if self.linked else [], tests]
        groups.append(await self.relatives(symbol))
        if self.linked and self.settings.index_mode != "fast":
            alike = similar.similar_to(self.library, symbol)
            files = similar.changed_with(symbol.path, await self._history(), self.library.blobs)
            groups.append([hit_of(other, "similar") for other in alike])
            groups.append([Hit(p, None, 1, 1, kind="file", relation="changes with") for p in files])
        # A reply is cut from its end, so each kind has its first few at the start.
        firsts, rest = ([h for g in groups for h in g[cut]] for cut in (slice(4), slice(4, None)))
        return [hit_of(symbol), *firsts, *rest]

    async def write_overview(self) -> str:
        await self.library.ensure()
        self.notebook.set_overview(await self._adviser.overview(self.graph))
        return self.notebook.overview()

    async def _history(self) -> list[list[str]]:
        if not self.linked or self.settings.index_mode == "fast":
            return []
        return await similar.history(self.library, self._repository.root)

    async def _worth_indexing(self, query: Query) -> list[str]:
        """All that is left of a small repository, or the files with most of the query's words."""
        unindexed = self.library.unindexed
        if len(unindexed) <= 3 * _FILES_WHEN_LAZY:
            return list(unindexed)
        words = list(query.names) or [w for w in query.title.split() if w.isalpha() and len(w) > 3]
        mentions = await self.library.mentioning(words[:8], unindexed.__contains__)
        worth: dict[str, float] = {}
        for files in mentions.values():
            worth |= {path: worth.get(path, 0) + 1 / len(files) for path in files}
        return sorted(worth, key=lambda path: (-worth[path], path))[:_FILES_WHEN_LAZY]

    async def _nearest(self, text: str) -> Sequence[tuple[str, int]]:
        try:
            return self.vectors.nearest(self.library, text) if self.vectors else []
        except UserError as error:
            self._emit(Notice(f"Searching by keywords alone. {error}"))
            return []

    async def _judge(self, query: str, candidates: Sequence[Candidate]) -> Sequence[float] | None:
        if len(candidates) < 2:
            return None
        files = await self.library.lines({candidate.path for candidate in candidates})
        texts = [
            "\n".join([f"{c.path} {c.passage.symbol}", *map(str.strip, _lines(c, files))])
            for c in candidates
        ]
        texts = [text[:_JUDGED_CHARS] for text in texts]
        if self.settings.rerank_mode == "llm":
            return await self._adviser.marks(query, texts)
        model, cache = self.settings.cross_encoder_model, self._home / "models"
        return await asyncio.to_thread(local_models.cross_encode, model, cache, query[:300], texts)


@contextlib.asynccontextmanager
async def open_knowledge(
    settings: Settings,
    home: Path,
    repository: Repository,
    tree: Tree | None = None,
    *,
    db: Database | None = None,
    models: "Models | None" = None,
    emit: Emit = ignore,
    lazy: bool = False,
    hidden: Callable[[str], bool] | None = None,
) -> AsyncIterator[Knowledge]:
    """About a tree, or else the checkout on disk. `db` is needed for `notebook`.

    What changed is indexed first. With `lazy`, each question indexes only the files it needs.
    Files that are `hidden` are as if absent.
    """
    own = settings.knowledge
    ripgrep = own.ripgrep_path if own.ripgrep_enabled else None
    source: FileSource = TreeSource(tree) if tree else Checkout(repository.root, ripgrep)
    blobs = {p: blob for p, blob in (await source.blobs()).items() if not (hidden and hidden(p))}
    with contextlib.closing(Index(index_file(home, repository))) as index:
        library = IndexedFiles(index, source, blobs, emit, lazy=lazy)
        if not lazy and (own.auto_refresh or not library.ids):
            await library.ensure()
        elif not lazy and (stale := library.leave_out_unindexed()):
            emit(Notice(f"Changed files left out until `codejury kb index` is run: {stale}."))
        yield Knowledge(
            settings, home, repository, library, db=db, models=models, emit=emit, lazy=lazy
        )


def has_own_model(settings: Settings) -> bool:
    """Summaries cost nothing unless the user gave the Knowledge stage a model."""
    return bool(settings.llm.stages.knowledge_provider or settings.llm.stages.knowledge_model)


def _lines(candidate: Candidate, files: dict[str, list[str]]) -> list[str]:
    return files.get(candidate.path, [])[candidate.passage.start - 1 : candidate.passage.end]


def _hit(candidate: Candidate, source: str) -> Hit:
    passage, evidence = candidate.passage, candidate.evidence
    why = sorted(filter(evidence.__getitem__, evidence), key=lambda signal: -evidence[signal])
    return Hit(
        candidate.path,
        passage.symbol or None,
        passage.start,
        passage.end,
        round(candidate.score, 4),
        source,
        passage.kind,
        why=tuple(why),
    )
