"""The project's files as facts and as text, each made when it is first asked for."""

from __future__ import annotations

import json
import re
import tokenize
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from hashlib import blake2b
from importlib import import_module

from pagelint.source import watch
from pagelint.source.cache import Store, code_stamp
from pagelint.source.facts import Language, Module, Unreadable
from pagelint.source.limits import PYTHON_SUFFIXES, collector_paused
from pagelint.source.packing import pack, unpack
from pagelint.source.parallel import Progress, can_fork, spread
from pagelint.source.places import Span
from pagelint.source.text import Text, UnreadableError, decode

_KEY = "facts:"
_SEARCHES = "searches"
_MOST_SEARCHES = 500
# Parsing less than this is quicker than starting a process for it.
_BYTES_PER_PROCESS = 200_000


class Sources:
    def __init__(
        self, files: Mapping[str, bytes], store: Store, previous: Sources | None = None
    ) -> None:
        """What `previous` has made of files that are still the same is taken over."""
        self._paths = sorted(files)
        self._files = files
        self.store = store
        # The tracebacks of the files on which pagelint itself failed.
        self.failures: dict[str, str] = {}
        # What `saying` has answered.
        self.searches: dict[str, list[str]] = {}
        # The answers for an earlier version of the files, and the files that differ from it.
        self._searched: dict[str, list[str]] = {}
        self._unsearched: list[str] = []
        self._digests: dict[str, str] = {}
        self._texts: dict[str, Text] = {}
        self._encoded: dict[str, str] = {}
        self._modules: dict[tuple[str, Language], Module | Unreadable] = {}
        if previous is not None:
            same = {path for path, data in previous._files.items() if files.get(path) == data}
            same -= previous.failures.keys()
            self._digests = {p: one for p, one in previous._digests.items() if p in same}
            self._texts = {p: one for p, one in previous._texts.items() if p in same}
            self._encoded = {p: one for p, one in previous._encoded.items() if p in same}
            self._modules = {key: one for key, one in previous._modules.items() if key[0] in same}

    def __getstate__(self) -> tuple[object, ...]:
        """For a spawned worker, which must not parse again."""
        parsed = {p: pack(one) for (p, kind), one in self._modules.items() if kind == "python"}
        return dict(self._files), self._encoded | parsed

    def __setstate__(self, state: tuple[dict[str, bytes], dict[str, str]]) -> None:
        Sources.__init__(self, state[0], Store(None))
        self._encoded = state[1]

    def __contains__(self, path: str) -> bool:
        return path in self._files

    @property
    def paths(self) -> list[str]:
        watch.read(watch.PATHS)
        return self._paths

    def data(self, path: str) -> bytes:
        watch.read(watch.text_key(path))
        return self._files[path]

    def digest(self, path: str) -> str:
        if path not in self._digests:
            self._digests[path] = blake2b(self._files[path], digest_size=16).hexdigest()
        return self._digests[path]

    def text(self, path: str) -> Text:
        """The decoded text, which is empty if the file can't be decoded."""
        watch.read(watch.text_key(path))
        return self._text(path)

    def excerpts(self, path: str) -> Text:
        """As `text`, to take out or locate spans that come from facts, events or the schema."""
        watch.read(watch.excerpts_key(path))
        return self._text(path)

    def code(self, path: str) -> str:
        """As `text`, to take out what its facts span."""
        watch.read(watch.code_key(path))
        return self._text(path).text

    def _text(self, path: str) -> Text:
        if path not in self._texts:
            try:
                self._texts[path] = Text(path, decode(path, self._files[path]))
            except UnreadableError:
                self._texts[path] = Text(path, "")
        return self._texts[path]

    def is_as_in(self, other: Sources, path: str) -> bool:
        return self.digest(path) == other.digest(path) and path not in other.failures

    def says(self, path: str, word: str) -> bool:
        """Whether there is such a file and it may hold the text, found without decoding it."""
        return path in self._files and (not word.isascii() or word.encode() in self._files[path])

    def matches(self, path: str, patterns: Sequence[str]) -> bool:
        """Whether there is such a file and, in lower case, it matches one of the patterns."""
        watch.read(watch.patterns_key(patterns))
        data = self._files.get(path, b"").lower()
        return any(re.search(pattern.encode(), data) for pattern in patterns)

    def saying(self, word: str) -> list[str]:
        """The paths of the files that may hold the text."""
        watch.read(watch.word_key(word))
        if word not in self.searches:
            known = self._searched.get(word)
            unknown = self._paths if known is None else self._unsearched
            kept = set(known or ()).intersection(self._files).difference(unknown)
            self.searches[word] = sorted(kept.union(p for p in unknown if self.says(p, word)))
        return self.searches[word]

    def places_of(self, word: str, paths: Iterable[str] | None = None) -> list[Span]:
        """Where the text stands as a whole word, in these files or in all."""
        watch.read(watch.places_key(word))
        pattern, found = re.compile(rf"{re.escape(word)}(?!\w)"), []
        for path in self.saying(word) if paths is None else paths:
            text = self._text(path).text if self.says(path, word) else ""
            for match in pattern.finditer(text):
                if not re.match(r"\w", text[match.start() - 1 : match.start()]):
                    found.append(Span(path, *match.span()))
        return found

    def _recall_searches(self) -> None:
        """A search goes through all the files. With these, it only needs the changed ones."""
        if row := self.store.get(_SEARCHES, code_stamp("source")):
            digests, self._searched = json.loads(row)
            self._unsearched = [p for p in self._paths if digests.get(p) != self.digest(p)]

    def store_searches(self, store: Store) -> None:
        if store.is_writable:
            for word in list(self._searched)[-_MOST_SEARCHES:]:
                self.saying(word)
            row = json.dumps([{path: self.digest(path) for path in self._paths}, self.searches])
            store.put(_SEARCHES, code_stamp("source"), row)

    def earlier(self, path: str, digest: str) -> Module | Unreadable | None:
        """The facts of the Python file's version with that digest, if they are still at hand."""
        if self._digests.get(path) == digest:
            return self.python(path)
        encoded = self.store.get(_KEY + path, code_stamp("source") + digest)
        return unpack(encoded) if encoded else None

    def prepare(self, processes: int = 1, progress: Progress | None = None) -> None:
        """Parse every Python file whose facts are neither at hand nor in the store."""
        self._recall_searches()
        stored = self.store.stamps(_KEY)
        missed = [(p, self._files[p]) for p in self._absent() if stored.get(p) != self._stamp(p)]
        # The largest go first, so that the workers end together.
        missed.sort(key=lambda file: -len(file[1]))
        processes = min(processes, sum(len(data) for _, data in missed) // _BYTES_PER_PROCESS)
        if processes > 1 and can_fork():
            import_module("pagelint.source.python")  # once, and not in each worker
        for done, parsed in enumerate(spread(_encode, missed, processes, _lost), 1):
            self._keep(*parsed)
            if progress:
                progress("parsing", done, len(missed))
        self.store.prune(_KEY, self._files)
        self.store.commit()

    def fetch(self) -> None:
        """Load all facts now, for a worker process or for when the store is closed."""
        for path in self._absent():
            self._load(path)

    def _absent(self) -> list[str]:
        paths = (path for path in self._paths if path.endswith(PYTHON_SUFFIXES))
        return [p for p in paths if p not in self._encoded and (p, "python") not in self._modules]

    def python(self, path: str) -> Module | Unreadable:
        if (path, "python") not in self._modules:
            if not self._load(path):
                self._keep(*_encode((path, self._files[path])))
            with collector_paused():
                self._modules[path, "python"] = unpack(self._encoded.pop(path), f"{path}::")
        return self._modules[path, "python"]

    def template(self, path: str, language: Language) -> Module | Unreadable:
        if (path, language) not in self._modules:
            from pagelint.source.templates import parse_template

            self._modules[path, language], failure = _read(
                path, self._files[path], lambda text: parse_template(text, language)
            )
            if failure:
                self.failures[path] = failure
        return self._modules[path, language]

    def _stamp(self, path: str) -> str:
        return code_stamp("source") + self.digest(path)

    def _load(self, path: str) -> bool:
        if path in self._encoded or (path, "python") in self._modules:
            return True
        encoded = self.store.get(_KEY + path, self._stamp(path))
        if encoded is not None:
            self._encoded[path] = encoded
        return encoded is not None

    def _keep(self, path: str, encoded: str, failure: str) -> None:
        self._encoded[path] = encoded
        if failure:
            # Not stored: the cause may be the machine's, such as a lack of memory.
            self.failures[path] = failure
        else:
            self.store.put(_KEY + path, self._stamp(path), encoded)


def encode(path: str, text: str) -> bytes:
    """An editor's text as the bytes that it would save."""
    if path.endswith(PYTHON_SUFFIXES):
        head = (line.encode("ascii", "replace") for line in text.split("\n", 2)[:2])
        # If the coding line names no usable encoding, reading the bytes will say so.
        with suppress(SyntaxError, LookupError, ValueError):
            encoding, _ = tokenize.detect_encoding(lambda: next(head, b"") + b"\n")
            return text.encode(encoding, "backslashreplace")
    return text.encode(errors="backslashreplace")


def _read(
    path: str, data: bytes, parse: Callable[[str], Module | Unreadable]
) -> tuple[Module | Unreadable, str]:
    """The facts, and the traceback if it is pagelint's fault that there are none."""
    try:
        return parse(decode(path, data)), ""
    except UnreadableError as error:
        return Unreadable(error.reason), ""
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in LibCST's Rust code is no `Exception`
        return Unreadable(f"pagelint failed to read the file: {error!r}"), traceback.format_exc()


def _encode(file: tuple[str, bytes]) -> tuple[str, str, str]:
    from pagelint.source.python import parse_python

    with collector_paused():
        parsed, failure = _read(*file, parse_python)
        return file[0], pack(parsed), failure


def _lost(file: tuple[str, bytes]) -> tuple[str, str, str]:
    reason = "the parser's process died on this file"
    return file[0], pack(Unreadable(reason)), reason
