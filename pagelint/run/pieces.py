"""Notes what each definition adds to its file's traces, and what was read for it.

When a file must be followed again, the definitions that read nothing changed are taken over. The
notes are stored apart from the traces, as only that needs them.
"""

from __future__ import annotations

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from pagelint.flow.events.trace import FileTraces
from pagelint.flow.roots import Piece
from pagelint.project.memo import Memo, bit_positions
from pagelint.source import codec

# A piece's range of the file's traces, its range of their mentions, and a mask of their `reached`.
Extent = tuple[int, int, int, int, str]


@dataclass
class Salvage:
    """A file's old traces, encoded, and those of its pieces that still hold, with their reads."""

    text: str
    pieces: dict[str, tuple[Extent, int]]

    @cached_property
    def _whole(self) -> FileTraces:
        whole: FileTraces = codec.loads(self.text)
        return whole

    def piece(self, extent: Extent) -> Piece:
        first, end, first_mention, end_of_mentions, reached = extent
        whole = self._whole
        return Piece(
            [replace(trace) for trace in whole.traces[first:end]],  # each has its own identity
            {whole.reached[n] for n in bit_positions(int(reached, 16))},
            dict(whole.mentions[first_mention:end_of_mentions]),
        )


class Pieces:
    """Is given to `analyse_file`, for one file."""

    def __init__(self, memo: Memo, path: str, salvage: Salvage | None) -> None:
        self._memo, self._path, self._salvage = memo, path, salvage
        self._made: dict[str, tuple[Piece, int]] = {}

    def __call__(self, key: str, follow: Callable[[], Piece]) -> Piece:
        memo, outer = self._memo, self._memo.reads
        if self._salvage and key in self._salvage.pieces:
            extent, reads = self._salvage.pieces[key]
            piece = self._salvage.piece(extent)
        else:
            memo.reads = memo.bits[self._path]
            piece, reads = follow(), memo.reads
        memo.reads = outer | reads
        self._made[key] = piece, reads
        return piece

    def encode(self, whole: FileTraces) -> tuple[str, str]:
        """The traces, and the notes on their pieces."""
        numbers = {id(trace): n for n, trace in enumerate(whole.traces)}
        bits = {key: 1 << n for n, key in enumerate(whole.reached)}
        extents, mentions = dict[str, Extent](), list(whole.mentions)
        for key, (piece, _) in self._made.items():
            first, before = numbers[id(piece.traces[0])] if piece.traces else 0, len(mentions)
            mentions += piece.mentions.items()
            reached = f"{sum(map(bits.__getitem__, piece.reached)):x}"
            extents[key] = first, first + len(piece.traces), before, len(mentions), reached
        count, union = len(self._memo.bits), self._memo.reads
        size = union.bit_length() // 8 + 1
        masks = b"".join(reads.to_bytes(size) for _, reads in self._made.values())
        files = f"{union & ((1 << count) - 1):x}"
        notes = extents, count, files, size, b64encode(zlib.compress(masks, 1)).decode()
        return codec.dumps_shared(replace(whole, mentions=tuple(mentions))), json.dumps(notes)


def listed(notes: str, files: int) -> Iterator[tuple[str, Extent, int, int]]:
    """Each piece's key and extent, and the masks of the files and the parts read for it.

    `files` is the mask of the files read for all of them. Its bits may have been renumbered since
    the notes were made, which keeps their order.
    """
    extents, count, union, size, packed = json.loads(notes)
    masks = zlib.decompressobj().decompress(b64decode(packed), size * len(extents))
    before = int(union, 16)
    bits = dict(zip(bit_positions(before), bit_positions(files), strict=True))
    for n, (key, extent) in enumerate(extents.items()):
        reads = int.from_bytes(masks[n * size : (n + 1) * size])
        own = reads & before
        own = own if before == files else mask(bits[bit] for bit in bit_positions(own))
        yield key, extent, own, reads >> count


def mask(positions: Iterable[int]) -> int:
    return sum(1 << position for position in set(positions))
