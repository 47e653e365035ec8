"""Template text to facts, without Django or Jinja."""

from __future__ import annotations

from pagelint.source import facts as f
from pagelint.source.django_templates import lower_django
from pagelint.source.facts import Language, Module, Unreadable
from pagelint.source.jinja_templates import lower_jinja
from pagelint.source.limits import MAX_CHAIN, TOO_LONG, room_to_recurse
from pagelint.source.template_blocks import Body
from pagelint.source.text import UnreadableError
from pagelint.source.walk import children

# Their depth has a limit of its own.
_BLOCKS = (f.If, f.Branch, f.For, f.Scope, f.Block, f.Function)


def parse_template(text: str, language: Language) -> Module | Unreadable:
    try:
        with room_to_recurse():
            body = lower_jinja(text) if language == "jinja" else lower_django(text)
        _check_chains(body)
    except UnreadableError as error:
        return error.placed(text)
    return Module(language, body)


def _check_chains(body: Body) -> None:
    stack = [(node, 0) for node in body]
    while stack:
        node, links = stack.pop()
        if links > MAX_CHAIN:
            raise UnreadableError(TOO_LONG, node.start)
        links = 0 if isinstance(node, _BLOCKS) else links + 1
        # A short expression can't hold a long chain.
        if not links or links + node.end - node.start > MAX_CHAIN:
            stack += [(child, links) for child in children(node, bodies=True)]
