"""BM25, first over files and then over the passages of the best files."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from codejury.knowledge.entries import Passage
from codejury.knowledge.library import Library
from codejury.knowledge.query import Query

_K1, _B = 2.0, 0.75
_USUAL_PASSAGE = 150  # terms
_TITLE = 1.5  # how much more a term counts when it is in the first line


class Keywords:
    def __init__(self, library: Library, query: Query) -> None:
        lengths = library.lengths
        mean = sum(lengths.values()) / (len(lengths) or 1) or 1
        damping = {n: _K1 * (1 - _B + _B * length / mean) for n, length in lengths.items()}
        self.rarity: dict[str, float] = {}
        self.weights: dict[str, float] = {}
        scores: dict[int, float] = defaultdict(float)
        for term, weight in query.weights.items():
            # The index also holds other branches' files, which must not sway the result.
            groups = [(tf, damping.keys() & ids) for tf, ids in library.index.holding(term)]
            holders = sum(len(ids) for _, ids in groups)
            self.rarity[term] = math.log(1 + (len(lengths) - holders + 0.5) / (holders + 0.5))
            weight *= self.rarity[term] * (_TITLE if term in query.title_terms else 1)
            if holders:
                self.weights[term] = weight
            for count, ids in groups:
                gain = weight * count
                for number in ids:
                    scores[number] += gain / (count + damping[number])
        self.files = {p: score for n, score in scores.items() for p in library.paths_of([n])}

    def passages(self, passages: Sequence[Passage]) -> list[float]:
        weights = self.weights
        scores = []
        for passage in passages:
            damping = _K1 * (1 - _B + _B * passage.length / _USUAL_PASSAGE)
            counts = _counts(passage.terms)
            shared = sorted(weights.keys() & counts.keys())  # so that sums round alike
            scores.append(sum([weights[t] * counts[t] / (counts[t] + damping) for t in shared]))
        return scores


@functools.lru_cache(maxsize=8192)
def _counts(terms: str) -> Counter[str]:
    return Counter(terms.split())
