"""The calls that render a template, and the project's own tags and filters."""

from __future__ import annotations

from pagelint.flow.frame import Frame
from pagelint.flow.library import Call, Library
from pagelint.flow.python import calls, templates
from pagelint.flow.values.copying import replace
from pagelint.flow.values.domain import (
    UNKNOWN,
    Const,
    Function,
    Mapping,
    Term,
    Value,
    mapping,
    strings,
)
from pagelint.flow.values.merging import unguarded
from pagelint.libraries.paging import django_pages
from pagelint.project.symbols import FunctionInfo, keyword, last_name
from pagelint.source import facts

LIBRARY = Library()
_REGISTERS = ("simple_tag", "inclusion_tag", "filter")


def _render(
    frame: Frame, call: Call, name: Value | None, context: Value | None, language: facts.Language
) -> Value:
    templates.render(frame, name or UNKNOWN, context or UNKNOWN, language, call.site, call.site)
    return UNKNOWN


@LIBRARY.function("django.render", "django.TemplateResponse")
def _shortcut(frame: Frame, call: Call) -> Value:
    name = call.get(1, "template_name") or call.get(1, "template")
    return _render(frame, call, name, call.get(2, "context"), "django")


@LIBRARY.function("django.render_to_string", "django.SimpleTemplateResponse")
def _without_request(frame: Frame, call: Call) -> Value:
    name = call.get(0, "template_name") or call.get(0, "template")
    return _render(frame, call, name, call.get(1, "context"), "django")


@LIBRARY.function("django.get_template", "django.select_template")
def _django_template(frame: Frame, call: Call) -> Value:
    return call.as_term("django.Template")


@LIBRARY.method("get_template", "select_template", "get_or_select_template")
def _jinja_template(frame: Frame, owner: Value, call: Call) -> Value | None:
    dotted, packages = getattr(owner, "dotted", ""), frame.machine.packages
    if "django" in dotted or not strings(call.get(0)):
        return None
    # An object out of sight may be one of Django's engines or an environment of Jinja's.
    is_jinja = "jinja" in dotted or "jinja2" in packages or "django" not in packages
    return call.as_term("jinja2.Template" if is_jinja else "django.Template")


@LIBRARY.method("render", "render_async", "generate", "stream")
def _render_loaded(frame: Frame, template: Value, call: Call) -> Value | None:
    if not isinstance(template, Term) or template.name not in (
        "django.Template",
        "jinja2.Template",
    ):
        return None
    given = call.get(0, "context")
    context = mapping((*getattr(given, "entries", ()), *call.keywords))
    django = template.name == "django.Template"
    return _render(frame, call, template.get(0), context, "django" if django else "jinja")


@LIBRARY.function(
    *("flask.render_template", "flask.stream_template", "quart.render_template"),
    "flask_themes2.render_theme_template",
)
def _flask(frame: Frame, call: Call) -> Value:
    name = call.args[-1] if call.args else call.get(None, "template_name_or_list")
    return _render(frame, call, name, mapping(call.keywords), "jinja")


@LIBRARY.method("TemplateResponse")
def _starlette(frame: Frame, owner: Value, call: Call) -> Value | None:
    if "django" in getattr(owner, "dotted", ""):
        return None
    given = (*call.args, *(value for _, value in call.keywords))
    name = next((value for value in given if strings(value)), None)
    context = next((value for value in given if isinstance(value, Mapping)), None)
    return _render(frame, call, name, context, "jinja")


@LIBRARY.function("litestar.Template", "litestar_htmx.HTMXTemplate", "litestar.HTMXTemplate")
def _litestar(frame: Frame, call: Call) -> Value:
    return _render(frame, call, call.get(0, "template_name"), call.get(None, "context"), "jinja")


def _registered(frame: Frame) -> dict[tuple[bool, str], tuple[FunctionInfo, facts.Node]]:
    """The project's tags and filters, by whether each is a filter and by name."""
    index = frame.index

    def gather() -> dict[tuple[bool, str], tuple[FunctionInfo, facts.Node]]:
        found = {}
        for path in index.sources.saying("register"):
            is_library = "templatetags/" in path and path.endswith(".py")
            members = index.module(path).names.values() if is_library else ()
            for info in (member for member in members if isinstance(member, FunctionInfo)):
                for node in (d for d in info.node.decorators if last_name(d) in _REGISTERS):
                    is_filter, named = last_name(node) == "filter", None
                    if isinstance(node, facts.Call):
                        first = node.args[0] if node.args and is_filter else None
                        named = index.constant(info.scope, keyword(node, "name") or first)
                    found[is_filter, str(named or info.node.name)] = info, node
        return found

    return index.memo.get("tags", gather, {})


@LIBRARY.function("template.filter")
def _filter(frame: Frame, call: Call) -> Value | None:
    found = _registered(frame).get((True, call.name))
    return calls.call(frame, Function(found[0]), call) if found else None


@LIBRARY.function("template.tag")
def _tag(frame: Frame, call: Call) -> Value | None:
    if (found := _registered(frame).get((False, call.name))) is None:
        return django_pages.paging_tag(frame, call)
    info, decorator = found
    options = decorator if isinstance(decorator, facts.Call) else None
    if options and frame.index.constant(info.scope, keyword(options, "takes_context")):
        context = mapping((name, unguarded(value)) for name, value in sorted(frame.names.items()))
        call = replace(call, args=(context, *call.args), nodes=())
    result = calls.call(frame, Function(info), call)
    if options and last_name(options) == "inclusion_tag" and options.args:
        name = frame.index.constant(info.scope, options.args[0])
        return _render(frame, call, Const(str(name)), result, "django")
    return result
