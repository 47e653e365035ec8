"""The project's files as facts and as text, each made when it is first asked for."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Mapping
from hashlib import sha256
from importlib import import_module

from pagelint.source.cache import Store, code_stamp
from pagelint.source.codec import dumps, loads
from pagelint.source.facts import Language, Module, Unreadable
from pagelint.source.limits import PYTHON_SUFFIXES, collector_paused
from pagelint.source.parallel import Progress, can_fork, spread
from pagelint.source.text import Text, UnreadableError, decode

_KEY = "facts:"
# Parsing less than this is quicker than starting a process for it.
_BYTES_PER_PROCESS = 200_000


class Sources:
    def __init__(self, files: Mapping[str, bytes], store: Store) -> None:
        self.paths = sorted(files)
        self._files = files
        self._store = store
        self._digests: dict[str, str] = {}
        self._texts: dict[str, Text] = {}
        self._encoded: dict[str, str] = {}
        # The tracebacks of the files on which pagelint itself failed.
        self.failures: dict[str, str] = {}
        self._modules: dict[tuple[str, Language], Module | Unreadable] = {}

    def data(self, path: str) -> bytes:
        return self._files[path]

    def digest(self, path: str) -> str:
        if path not in self._digests:
            self._digests[path] = sha256(self._files[path]).hexdigest()[:32]
        return self._digests[path]

    def text(self, path: str) -> Text:
        """The decoded text, which is empty if the file can't be decoded."""
        if path not in self._texts:
            try:
                self._texts[path] = Text(path, decode(path, self._files[path]))
            except UnreadableError:
                self._texts[path] = Text(path, "")
        return self._texts[path]

    def saying(self, word: str) -> list[str]:
        """The paths of the files that may hold the text, found without decoding any."""
        if not word.isascii():
            return self.paths
        wanted = word.encode()
        return [path for path in self.paths if wanted in self._files[path]]

    def prepare(self, processes: int = 1, progress: Progress | None = None) -> None:
        """Load or parse every Python file. After this, nothing here touches the store."""
        paths = [path for path in self.paths if path.endswith(PYTHON_SUFFIXES)]
        missed = [(path, self._files[path]) for path in paths if not self._load(path)]
        # The largest go first, so that the workers end together.
        missed.sort(key=lambda file: -len(file[1]))
        processes = min(processes, sum(len(data) for _, data in missed) // _BYTES_PER_PROCESS)
        if processes > 1 and can_fork():
            import_module("pagelint.source.python")  # once, and not in each worker
        for done, parsed in enumerate(spread(_encode, missed, processes, _lost), 1):
            self._keep(*parsed)
            if progress:
                progress("parsing", done, len(missed))
        self._store.prune(_KEY, self._files)
        self._store.commit()

    def python(self, path: str) -> Module | Unreadable:
        if (path, "python") not in self._modules:
            if not self._load(path):
                self._keep(*_encode((path, self._files[path])))
            with collector_paused():
                self._modules[path, "python"] = loads(self._encoded.pop(path))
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
        encoded = self._store.get(_KEY + path, self._stamp(path))
        if encoded is not None:
            self._encoded[path] = encoded
        return encoded is not None

    def _keep(self, path: str, encoded: str, failure: str) -> None:
        self._encoded[path] = encoded
        if failure:
            # Not stored: the cause may be the machine's, such as a lack of memory.
            self.failures[path] = failure
        else:
            self._store.put(_KEY + path, self._stamp(path), encoded)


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
        return file[0], dumps(parsed), failure


def _lost(file: tuple[str, bytes]) -> tuple[str, str, str]:
    reason = "the parser's process died on this file"
    return file[0], dumps(Unreadable(reason)), reason
