"""Holds the facts of a template against what the real engine makes of it."""

import warnings
from collections import Counter
from functools import cache

import jinja2
from django.template import Engine
from jinja2 import nodes

from pagelint.source import facts as f
from pagelint.source.walk import walk

JINJA = jinja2.Environment(extensions=[f"jinja2.ext.{e}" for e in ("do", "i18n", "loopcontrols")])


@cache
def django_engine():
    return Engine(libraries={"i18n": "django.templatetags.i18n"})


def engine_tree(text, language):
    """What the real engine parses the text to, or None if it refuses."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return JINJA.parse(text) if language == "jinja" else django_engine().from_string(text)
        except Exception:
            return None


def misplaced(text, module):
    """The facts whose span is not where their text is."""
    wrong = []
    for fact in walk(module.body, bodies=True):
        spanned = text[fact.start : fact.end]
        if (
            not 0 <= fact.start <= fact.end <= len(text)
            or (type(fact) is f.Name and spanned != fact.id)
            or (type(fact) is f.Attribute and not spanned.endswith(fact.name))
            or (type(fact) is f.Call and not spanned.endswith(")"))
        ):
            wrong.append(fact)
    return wrong


def missing_from_jinja(tree, module):
    """The attribute reads, filters and loops of Jinja's tree that have no fact."""
    theirs = Counter(node.attr for node in tree.find_all(nodes.Getattr))
    theirs.update("|" + node.name for node in tree.find_all((nodes.Filter, nodes.Test)))
    theirs.update("for " for _ in tree.find_all(nodes.For))
    facts = list(walk(module.body, bodies=True))
    ours = Counter(fact.name for fact in facts if type(fact) is f.Attribute)
    ours.update("|" + fact.name for fact in facts if type(fact) is f.Filter)
    ours.update("for " for fact in facts if type(fact) is f.For)
    return sorted(set(theirs) - set(ours))
