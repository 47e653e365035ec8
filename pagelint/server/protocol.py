"""Speaks the Language Server Protocol. All analysis runs on one thread beside the event loop."""

from __future__ import annotations

import asyncio
import gc
import os
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from pagelint import __version__
from pagelint.report.terminal import printable
from pagelint.report.warnings import warnings
from pagelint.run.plan import locate
from pagelint.server import actions
from pagelint.server.render import Renderer, hover_text
from pagelint.server.workspace import Outcome, Workspace
from pagelint.source.limits import PYTHON_SUFFIXES, TEMPLATE_SUFFIXES

T = TypeVar("T")

_WATCHED = (
    f"**/*.{{{','.join(suffix[1:] for suffix in (*PYTHON_SUFFIXES, *TEMPLATE_SUFFIXES))}}}",
    "**/{pyproject.toml,pagelint-baseline.json,pagelint-sizes.json,.gitignore}",
)
# A stage with this many files shows progress.
_MANY_FILES = 50
_PAUSE_SECONDS = 0.7
# LibCST's parser and the analysis recurse deeply, and a thread's stack is small on some systems.
_STACK_BYTES = 64 << 20


class _Superseded(BaseException):
    """Ends a check whose input has changed. Handlers of pagelint's own faults must let it by."""


class Server(LanguageServer):
    def __init__(self) -> None:
        # With whole texts, no edit can be misplaced by another idea of where lines end.
        sync = types.TextDocumentSyncKind.Full
        super().__init__("pagelint", __version__, text_document_sync_kind=sync)
        self._projects = Workspace()
        self._thread = ThreadPoolExecutor(1)
        self._task: asyncio.Task[None] | None = None
        # Whether a check is due, and whether it must look at the disk.
        self._is_due, self._reread = asyncio.Event(), False
        self._is_current = asyncio.Event()
        self._is_current.set()
        self._has_checked = self._is_stopping = self.was_shut_down = False
        self._outcome = Outcome()
        self._uris: dict[Path, str] = {}
        self._published: dict[str, tuple[int | None, list[types.Diagnostic]]] = {}
        self._said: set[str] = set()
        self._progress: asyncio.Task[str] | None = None

    def serve(self) -> int:
        """The exit status, which the protocol wants to be 1 if there was no shutdown request."""
        gc.disable()  # the workspace collects when it suits
        threading.stack_size(_STACK_BYTES)
        # Whatever else prints, here or in a worker, must not land among the messages.
        output = open(os.dup(1), "wb")  # noqa: SIM115
        os.dup2(2, 1)
        try:
            self.start_io(stdout=output)
        finally:
            self._is_stopping = True
        return int(not self.was_shut_down)

    def changed(self, on_disk: bool) -> None:
        self._reread = self._reread or on_disk
        self._is_due.set()
        self._is_current.clear()
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._keep_up())

    async def _keep_up(self) -> None:
        while self._is_due.is_set():
            reread, self._reread = self._reread, False
            self._is_due.clear()
            try:
                await self._check(reread)
                await self._end_progress()
                # An edit is answered first. The disk is read in the next pause, as clients miss
                # some changes to it.
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._is_due.wait(), _PAUSE_SECONDS)
                if not reread and not self._is_due.is_set():
                    await self._check(reread=True)
                if not self._is_due.is_set():
                    await self._on_thread(lambda: self._projects.settle(self._outcome))
            except _Superseded:
                pass
            except Exception as error:
                self._outcome = Outcome()
                self._say(f"failed: {error!r}", types.MessageType.Error)
                self._log(traceback.format_exc())
            await self._end_progress()
        self._is_current.set()

    async def _check(self, reread: bool) -> None:
        documents = {
            locate(path): document
            for document in self.workspace.text_documents.values()
            if (path := to_fs_path(document.uri))
        }
        buffers = {file: document.source for file, document in documents.items()}
        uris = list(self.workspace.folders) or [self.workspace.root_uri or ""]
        folders = [locate(path) for uri in uris if (path := to_fs_path(uri))]
        loop, is_first = asyncio.get_running_loop(), not self._outcome.projects
        if buffers and not self._has_checked:
            self._has_checked = True
            self._show_progress("checking", 0, 1)

        def progress(stage: str, done: int, total: int) -> None:
            # To restart the first run would only restart its workers.
            if self._is_stopping or (self._is_due.is_set() and not is_first):
                raise _Superseded
            if total >= _MANY_FILES and done % (total // _MANY_FILES) == 0:
                loop.call_soon_threadsafe(self._show_progress, stage, done, total)

        outcome = await self._on_thread(
            lambda: self._projects.check(buffers, folders, reread, progress)
        )
        self._outcome = outcome
        if not self._is_due.is_set():
            self._uris = {file: document.uri for file, document in documents.items()}
            self._publish({document.uri: document.version for document in documents.values()})
            self._is_current.set()

    async def _on_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    def _publish(self, versions: dict[str, int | None]) -> None:
        found: dict[str, list[types.Diagnostic]] = {
            uri: [] for uri in (*versions, *self._published)
        }
        for project in self._outcome.projects:
            renderer = Renderer(project, self._uris, self.workspace.position_codec)
            for finding in project.findings:
                found.setdefault(renderer.uri(finding.location.path), []).append(
                    renderer.diagnostic(finding)
                )
            # The editor moves the old ones along as the user types.
            for uri in map(renderer.uri, project.unparsable):
                if uri in self._published:
                    del found[uri]
        for uri, diagnostics in found.items():
            now = versions.get(uri), diagnostics
            if self._published.get(uri) != now:
                self._published[uri] = now
                self.text_document_publish_diagnostics(
                    types.PublishDiagnosticsParams(uri, diagnostics, now[0])
                )
            if now == (None, []) and uri not in versions:
                del self._published[uri]
        self._tell_problems()

    def _tell_problems(self) -> None:
        """Each is told once while it lasts."""
        errors, notes = list(self._outcome.errors), []
        for project in self._outcome.projects:
            errors += [failure.finding.message for failure in project.review.failures]
            notes += [failure.traceback for failure in project.review.failures]
            notes += warnings(project.review)
        for text in errors:
            self._say(text, types.MessageType.Error)
        for text in notes:
            if text not in self._said:
                self._log(text)
        self._said = {*errors, *notes}

    def _say(self, text: str, kind: types.MessageType) -> None:
        if text not in self._said:
            self._said.add(text)
            self.window_show_message(types.ShowMessageParams(kind, f"pagelint: {printable(text)}"))

    def _log(self, text: str) -> None:
        self.window_log_message(types.LogMessageParams(types.MessageType.Warning, text))

    # Progress

    def _show_progress(self, stage: str, done: int, total: int) -> None:
        window = self.client_capabilities.window
        if not (window and window.work_done_progress):
            return
        if self._progress is None:
            self._progress = asyncio.create_task(self._begin_progress())
        elif self._progress.done() and (token := self._progress.result()):
            report = types.WorkDoneProgressReport(message=f"{stage} {done}/{total}")
            self.work_done_progress.report(token, report)

    async def _begin_progress(self) -> str:
        """The token, or "" if the client refuses it."""
        with suppress(JsonRpcException, TimeoutError):
            await asyncio.wait_for(self.work_done_progress.create_async(token := str(uuid4())), 5)
            self.work_done_progress.begin(token, types.WorkDoneProgressBegin("pagelint"))
            return token
        return ""

    async def _end_progress(self) -> None:
        progress, self._progress = self._progress, None
        if progress and (token := await progress):
            self.work_done_progress.end(token, types.WorkDoneProgressEnd())

    # Requests

    async def about(self, uri: str, answer: Callable[[Renderer, str], T]) -> T | None:
        """Answers for a file that is checked and parses, once its findings are up to date."""
        while not self._is_current.is_set():
            await self._is_current.wait()
        found = self._outcome.find(locate(path)) if (path := to_fs_path(uri)) else None
        if found is None or found[1] in found[0].unparsable:
            return None
        renderer = Renderer(found[0], self._uris, self.workspace.position_codec)
        try:
            return await self._on_thread(lambda: answer(renderer, found[1]))
        except _Superseded:
            return None

    def code_action(self, renderer: Renderer, action: actions.Action) -> types.CodeAction | None:
        """None if the client can't apply it."""
        can = (
            self.client_capabilities.workspace or types.WorkspaceClientCapabilities()
        ).workspace_edit
        edits = {
            renderer.uri(path): list(renderer.text_edits(path, old or b"", new))
            for path, (old, new) in action.changes.items()
        }
        created = [renderer.uri(path) for path, (old, _) in action.changes.items() if old is None]
        if created and not (can and "create" in (can.resource_operations or ())):
            return None
        edit = types.WorkspaceEdit(changes=edits)
        if can and can.document_changes:
            # With its version, an edit is refused if the user has typed since.
            versions = {uri: version for uri, (version, _) in list(self._published.items())}
            identify = types.OptionalVersionedTextDocumentIdentifier
            edit = types.WorkspaceEdit(
                document_changes=[
                    *map(types.CreateFile, created),
                    *(
                        types.TextDocumentEdit(identify(uri, versions.get(uri)), own)
                        for uri, own in edits.items()
                    ),
                ]
            )
        return types.CodeAction(
            printable(action.title),
            action.kind,
            diagnostics=[renderer.diagnostic(action.finding)] if action.finding else None,
            is_preferred=action.is_preferred,
            edit=edit,
        )


def create() -> Server:
    server = Server()

    @server.feature(types.INITIALIZED)
    async def initialized(params: types.InitializedParams) -> None:
        can = server.client_capabilities.workspace
        if (
            can
            and can.did_change_watched_files
            and can.did_change_watched_files.dynamic_registration
        ):
            watchers = [types.FileSystemWatcher(pattern) for pattern in _WATCHED]
            options = types.DidChangeWatchedFilesRegistrationOptions(watchers)
            wish = types.Registration("files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            with suppress(JsonRpcException):
                await server.client_register_capability_async(types.RegistrationParams([wish]))

    @server.feature(types.SHUTDOWN)
    def shutdown(params: None) -> None:
        server.was_shut_down = True

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def edited(params: types.DidChangeTextDocumentParams) -> None:
        server.changed(on_disk=False)

    for method in (
        types.TEXT_DOCUMENT_DID_OPEN,
        types.TEXT_DOCUMENT_DID_CLOSE,
        types.TEXT_DOCUMENT_DID_SAVE,
        types.WORKSPACE_DID_CHANGE_WATCHED_FILES,
        types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS,
    ):
        server.feature(method)(lambda params: server.changed(on_disk=True))

    kinds = [actions.QUICK_FIX, actions.FIX_ALL]

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(kinds))
    async def code_actions(params: types.CodeActionParams) -> list[types.CodeAction] | None:
        def is_wanted(kind: str) -> bool:
            only = params.context.only
            return not only or any(f"{kind}.".startswith(f"{one}.") for one in only)

        def answer(renderer: Renderer, path: str) -> list[types.CodeAction]:
            findings = renderer.findings_at(path, params.range.start, params.range.end)
            found: list[actions.Action] = []
            if findings and is_wanted(actions.QUICK_FIX):
                found += actions.for_findings(renderer.project, findings)
            # Editors ask at each move of the cursor, so elsewhere it must be asked for by name.
            if is_wanted(actions.FIX_ALL) and (findings or params.context.only):
                found += actions.fix_all(renderer.project, path)
            return [one for action in found if (one := server.code_action(renderer, action))]

        return await server.about(params.text_document.uri, answer)

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        def answer(renderer: Renderer, path: str) -> types.Hover | None:
            if not (findings := renderer.findings_at(path, params.position, params.position)):
                return None
            texts = map(hover_text, actions.with_fixes(renderer.project, findings))
            content = types.MarkupContent(types.MarkupKind.Markdown, "\n\n---\n\n".join(texts))
            return types.Hover(content, renderer.range(findings[0].location))

        return await server.about(params.text_document.uri, answer)

    return server
