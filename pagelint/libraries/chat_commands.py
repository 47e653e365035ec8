"""A chat bot's commands. Its users send them and wait for the answer, as with a web request."""

from __future__ import annotations

from pagelint.flow.frame import Frame
from pagelint.flow.library import Library
from pagelint.project.symbols import FunctionInfo

_PACKAGES = ("discord", "nextcord", "disnake", "aiogram")
LIBRARY = Library(packages=_PACKAGES)
_DECORATORS = frozenset(
    ("command", "hybrid_command", "slash_command", "sub_command", "subcommand", "context_menu")
) | {"message", "callback_query", "message_handler", "callback_query_handler"}
# Their commands are typed in a terminal.
_COMMAND_LINES = ("click", "asyncclick", "typer")


@LIBRARY.roles.append
def _roles(frame: Frame, info: FunctionInfo) -> tuple[str, ...]:
    if not info.node.is_async or info.decorators.isdisjoint(_DECORATORS):
        return ()
    return ("handler",) if frame.imports(*_PACKAGES) and not frame.imports(*_COMMAND_LINES) else ()
