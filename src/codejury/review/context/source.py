"""The code of a change as models see it: masked, and numbered as in the new file."""

import asyncio
from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from codejury.domain.change import Change, FileChange, Hunk, Line, numbered_text, split_lines
from codejury.domain.masking import Masker, is_secret_file

_HEADING_REACH = 500  # lines


class MaskedCode:
    def __init__(
        self,
        change: Change,
        excluded: Mapping[str, str],
        masker: Masker,
        private: Callable[[str], bool] | None = None,
    ) -> None:
        """`private` picks the unchanged files that stay unread, whatever names them."""
        self.is_private = private or (lambda _: False)
        self.change = change
        self.excluded = excluded
        self.files: dict[str, FileChange] = {}  # those under review, masked
        self.contents: dict[str, bytes] = {}  # their unmasked new text, for parsing
        self.masker = masker
        self._lines: dict[str, dict[int, str]] = {}

    async def load(self) -> None:
        change = self.change
        files = [file for file in change.files if file.path not in self.excluded]
        before: dict[str, bytes] = {}
        if change.head and change.base:
            self.contents = await change.head.read(f.path for f in files)
            before = await change.base.read(f.base_path for f in files if any(f.removed()))
        for file in change.files:
            if is_secret_file(file.path):
                self.masker.mask("\n".join(line.text for line in file.added()))
        await asyncio.to_thread(self._admit, files, before)
        # Another file, a commit message or a scanner's report may repeat a credential bare.
        if self.masker.learn():
            await asyncio.to_thread(self._admit, files, before)

    def _admit(self, files: Iterable[FileChange], before: Mapping[str, bytes]) -> None:
        for file in files:
            new, old = self.contents.get(file.path, b""), before.get(file.base_path, b"")
            hidden = self._hidden(new), self._hidden(old)
            masked = replace(file, hunks=tuple(self._mask(hunk, *hidden) for hunk in file.hunks))
            unshown = () if file.status == "added" else split_lines(new)
            in_diff = {ln.new: ln.text for hunk in masked.hunks for ln in hunk.lines if ln.new}
            lines = dict(enumerate(unshown, 1)) | hidden[0] | in_diff if unshown else in_diff
            self._lines[file.path] = lines
            self.files[file.path] = replace(masked, hunks=_with_safe_headings(masked.hunks, lines))

    async def include(self, paths: Iterable[str | None]) -> None:
        """Make unchanged files readable too, such as a caller that a finding names."""
        wanted = {path for path in paths if path} - self._lines.keys() - self.excluded.keys()
        wanted = {path for path in wanted if not (is_secret_file(path) or self.is_private(path))}
        if wanted and self.change.head:
            for path, content in (await self.change.head.read(sorted(wanted))).items():
                self._lines[path] = dict(enumerate(split_lines(content), 1)) | self._hidden(content)

    def lines(self, path: str | None) -> Mapping[int, str]:
        """A file's new lines in order; only those of the diff, for a patch with no tree."""
        return self._lines.get(path or "", {})

    def last_line(self, path: str) -> int:
        return next(reversed(self._lines.get(path, {})), 1)

    def _hidden(self, content: bytes) -> dict[int, str]:
        """The lines that masking alters. Only the whole file shows a hunk to lie inside a key."""
        plain = numbered_text(content)
        if (masked := self.masker.mask(plain)) == plain:
            return {}
        pairs = zip(plain.split("\n"), masked.split("\n"), strict=False)
        return {n: b for n, (a, b) in enumerate(pairs, 1) if a != b}

    def _mask(self, hunk: Hunk, new: dict[int, str], old: dict[int, str]) -> Hunk:
        def known(line: Line) -> str:
            return new.get(line.new, line.text) if line.new else old.get(line.old or 0, line.text)

        masked = self.masker.mask(plain := "\n".join(map(known, hunk.lines)))
        if masked == plain and not (new or old):
            return hunk
        texts = masked.split("\n")
        lines = (
            line if text == line.text else replace(line, text=text)
            for line, text in zip(hunk.lines, texts, strict=False)
        )
        return replace(hunk, lines=tuple(lines))


def _with_safe_headings(hunks: Iterable[Hunk], lines: Mapping[int, str]) -> tuple[Hunk, ...]:
    """Git may cut a heading inside a secret, so one is kept only if the masked file has it."""

    def is_safe(hunk: Hunk) -> bool:
        above = range(hunk.new_start, max(hunk.new_start - _HEADING_REACH, 0), -1)
        return any(lines.get(number, "").startswith(hunk.heading) for number in above)

    return tuple(h if not h.heading or is_safe(h) else replace(h, heading="") for h in hunks)
