"""Records what flow asks of the layout and the schema, so that it can be asked again later.

A file that is added, or a model that changes, matters only to results for which some answer
is now different.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from inspect import signature
from typing import Any, cast
from zlib import crc32

from pagelint.flow.machine import Machine
from pagelint.project.layout import Layout
from pagelint.project.schema import Field, Model, Schema
from pagelint.source import watch

_PLAIN = frozenset((str, int, bool, type(None)))

# By a model's key: a checksum of all but its plain fields and its methods; and for each of those,
# a checksum and the other name that it is looked up by, such as its column.
Outline = dict[str, tuple[int, dict[str, tuple[int, str]]]]


def checksum(value: object) -> int:
    return crc32(ascii(value).encode())


def lookup_entry(key: str) -> str:
    """Stands in the log for a name that was looked up, or a part that was read."""
    return f"{crc32(key.encode(errors='surrogatepass')):x}"


def is_lookup(line: str) -> bool:
    return not line.startswith("[")


def outline(schema: Schema) -> Outline:
    return {
        key: (
            checksum(
                (replace(model, fields={}, members={}), model.primary_key, _foreign_keys(model))
            ),
            {name: (checksum(one), one.column) for name, one in model.fields.items()}
            | {f"{name}()": (0, name) for name in model.members},
        )
        for key, model in schema.models.items()
    }


def _foreign_keys(model: Model) -> list[Field]:
    return [one for one in model.fields.values() if one.target]


def changed_models(old: Outline, new: Outline, log: Container[str]) -> Iterator[str]:
    """The keys of the parts of the schema that differ."""
    if list(old) != list(new):
        yield from (
            watch.SCHEMA,
            watch.MODELS,
            *(watch.MODELS + key for key in old.keys() ^ new.keys()),
        )
    for key in old.keys() & new.keys():
        (rest, before), (new_rest, after) = old[key], new[key]
        if rest == new_rest and list(before.items()) == list(after.items()):
            continue
        yield from (watch.SCHEMA, _fields_key(key))
        differing = before.items() ^ after.items()
        names = {word for name, (_, column) in differing for word in (name, column)}
        for name in names:
            if lookup_entry(watch.lookup_key(watch.inner_key(_fields_key(key), name))) in log:
                yield watch.name_key(name)
        if rest != new_rest:
            yield from (watch.MODELS, watch.MODELS + key)


def _fields_key(model: str) -> str:
    return f"fields of {model}"


class _Everything:
    def __contains__(self, name: object) -> bool:
        return True


class Recorder:
    """While it is recording, the machine's memo learns of every part of the project that is read.

    `log` gains a line for each question with its answer, and for each name that is looked up.
    """

    def __init__(self, machine: Machine) -> None:
        self.log: list[str] = []
        self._machine = machine
        self._subjects = {watch.PATHS: machine.index.layout, watch.SCHEMA: machine.schema}

    def start(self) -> AbstractContextManager[None]:
        self.prepare()
        memo = self._machine.index.memo
        return watch.recording(memo.read_part, lambda key: self.log.append(lookup_entry(key)))

    def prepare(self) -> None:
        machine, memo = self._machine, self._machine.index.memo
        if machine.schema is self._subjects[watch.SCHEMA]:
            # What the schema's declarations left there was worked out unobserved.
            memo.clear()
            schema = _Questioned(machine.schema, watch.SCHEMA, self)
            models = machine.schema.models
            vars(schema)["models"] = watch.WatchedDict(models, watch.MODELS, _Everything())
            vars(schema)["field_names"] = machine.schema.field_names
            for key, model in models.items():
                model.fields = watch.WatchedDict(model.fields, _fields_key(key))
                model.members = watch.WatchedDict(model.members, _fields_key(key))
            machine.schema = cast(Schema, schema)
            machine.index.layout = cast(
                Layout, _Questioned(machine.index.layout, watch.PATHS, self)
            )

    def stop(self) -> None:
        self._machine.schema = cast(Schema, self._subjects[watch.SCHEMA])
        self._machine.index.layout = cast(Layout, self._subjects[watch.PATHS])

    def asked(self, subject: str, method: str, arguments: tuple[Any, ...], answer: object) -> int:
        """Logs a question, and gives what to add to the reads of a result that asks it."""
        memo = self._machine.index.memo
        if not _PLAIN.issuperset(map(type, arguments)):
            return memo.part(subject)
        key = self._key(subject, arguments)
        self.log.append(json.dumps([subject, method, arguments, key, _describe(answer)]))
        reads = memo.bits.get(key) or memo.part(key)
        for one in answer if isinstance(answer, list) else (answer,):
            if isinstance(one, Model):
                reads |= memo.part(watch.MODELS + one.key)
        return reads

    def _key(self, subject: str, arguments: tuple[Any, ...]) -> str:
        """Questions share keys, which keeps reads small. One about a file counts as reading it."""
        files = [path for path in arguments if path in self._machine.index.memo.bits]
        return files[-1] if files and subject != watch.SCHEMA else f"{subject} {arguments[:1]}"

    def outdated(self, log: Iterable[str], changed: Container[str]) -> dict[str, str]:
        """The logged questions that now have other answers, each with its path or part."""
        starts = tuple(f'["{subject}"' for subject in self._subjects if subject in changed)
        lines = [line for line in log if line.startswith(starts)] if starts else []
        asked = json.loads(f"[{','.join(lines)}]")
        return {
            line: key
            for line, (subject, method, arguments, key, answer) in zip(lines, asked, strict=True)
            if _describe(getattr(self._subjects[subject], method)(*arguments)) != answer
        }


def _describe(answer: object) -> object:
    if isinstance(answer, list | tuple):
        return list(map(_describe, answer))
    if isinstance(answer, Model):
        return answer.key
    if type(answer) in _PLAIN:
        return answer
    return checksum(sorted(answer) if isinstance(answer, set | frozenset) else answer)


class _Questioned:
    """Stands in for the layout or the schema. A result that takes an attribute of it, such as
    the list of files, depends on all of it."""

    def __init__(self, subject: Any, name: str, recorder: Recorder) -> None:
        self._subject, self._name, self._recorder = subject, name, recorder

    def __getitem__(self, key: str) -> Any:
        watch.read(watch.MODELS + key)
        return self._subject[key]

    def __getattr__(self, attribute: str) -> Any:
        found = getattr(self._subject, attribute)
        if not callable(found):
            watch.read(self._name)
            return found
        vars(self)[attribute] = self._recording(attribute, found)
        return vars(self)[attribute]

    def _recording(self, attribute: str, method: Callable[..., Any]) -> Callable[..., Any]:
        memo = self._recorder._machine.index.memo
        # Neither subject changes while flow runs, so an answer is good for as long as its reads.
        known: dict[tuple[Any, ...], tuple[Any, int]] = {}

        def ask(*arguments: Any, **keywords: Any) -> Any:
            if keywords:
                bound = signature(method).bind(*arguments, **keywords)
                bound.apply_defaults()
                arguments, keywords = bound.args, bound.kwargs
            if keywords:
                memo.read_part(self._name)
                return method(*arguments, **keywords)
            try:
                answer, reads = known[arguments]
            except KeyError:
                answer = method(*arguments)
                reads = self._recorder.asked(self._name, attribute, arguments, answer)
                known[arguments] = answer, reads
            except TypeError:  # an argument that can't be hashed
                answer, reads = method(*arguments), memo.part(self._name)
            memo.reads |= reads
            return answer.copy() if type(answer) is list else answer

        return ask
