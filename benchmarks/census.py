"""Lists each place that is spelled like paging or counting, and asks whether it has a verdict.

    python benchmarks/census.py CLONES [--set used|fresh] [--only PATTERN] [--list]

CLONES holds a git clone of each project in corpus/census.tsv, as OWNER+NAME. Places are found by
spelling alone, with none of pagelint's analysis. One has a verdict if a rule of its family reports
it, if such a rule states why it does not, or if the value there is known to be no query.
"""

import argparse
import ast
import csv
import re
import warnings
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from projects import CORPUS, checkout

from pagelint.flow.events.gaps import NotQuery
from pagelint.flow.events.pages import Page
from pagelint.flow.events.reads import QueryAction, Skipped
from pagelint.rules import all_rules
from pagelint.run.plan import Options, prepare

# The rules that can have a verdict on each family of places.
FAMILIES = {"counting": ("PGL1", "PGL305"), "paging": ("PGL2",)}
VERDICTS = ("reported", "silent for a stated reason", "known to be no query")
PAGINATOR = re.compile(r"a?paginate(_\w+)?|\w*Paginator|Sqlalchemy\w*Page")
QUERY = re.compile(r"\.(objects|query|filter|exclude|order_by|all)\b|(qs|query|queryset)$")
# `{{ tag.count }}` is mostly a plain attribute, and a paginator is a place of its own.
TEMPLATE_COUNT = re.compile(r"{[{%][^}]*(\.count\(\)|\w\.\w+(?<!paginator)\.count\b(?!\())")


def kind_of(node):
    """The spelling and its family, if the node is such a place."""
    match node:
        case ast.Call(func=ast.Attribute(value=owner, attr="count" | "COUNT" | "acount")):
            if ast.unparse(owner).rpartition(".")[2] in ("func", "fn"):
                return "func.count", "counting"
            return None if node.args else (".count()", "counting")
        case ast.Call(func=ast.Attribute(attr="offset"), args=[_]):
            return ".offset()", "paging"
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
            return ("paginator", "paging") if PAGINATOR.fullmatch(name) else None
        case ast.Assign(targets=[ast.Name(id="paginate_by" | "pagination_class")], value=value):
            return None if ast.unparse(value) == "None" else ("paginator", "paging")
        case ast.Subscript(slice=ast.Slice(lower=ast.expr() as lower)):
            moving = not isinstance(lower, ast.Constant)
            return ("slice", "paging") if moving and QUERY.search(ast.unparse(node.value)) else None
        case ast.Constant(value=str(text)):
            if re.search(r"\bOFFSET\s*([%:$?{]|\d|$)", text):
                return "SQL OFFSET", "paging"
            if re.search(r"(?is)^\W*(with|select)\b.*\bcount\s*\(", text):
                return "SQL COUNT", "counting"
    return None


def places(path, content):
    """Each place's lines, spelling and family. SQL in a variable also stands where that is used."""
    if not path.endswith(".py"):
        lines = enumerate(content.decode(errors="replace").split("\n"), 1)
        return [([n], "template", "counting") for n, line in lines if TEMPLATE_COUNT.search(line)]
    try:
        tree = ast.parse(content)
    except (SyntaxError, ValueError):
        return []
    found = {node: kind for node in ast.walk(tree) if (kind := kind_of(node))}
    lines = {node: list(range(node.lineno, node.end_lineno + 1)) for node in found}
    texts = {node for node, (spelling, _) in found.items() if spelling.startswith("SQL")}
    for scope in ast.walk(tree) if texts else ():
        if isinstance(scope, ast.Module | ast.FunctionDef | ast.AsyncFunctionDef):
            for node, rows in uses(scope, texts):
                lines[node] += rows
    return [(lines[node], *kind) for node, kind in found.items()]


def uses(scope, texts):
    """Each of the strings, and the lines that read a variable into which the scope has put it."""
    names = [node for node in ast.walk(scope) if isinstance(node, ast.Name)]
    nodes = scope.body if isinstance(scope, ast.Module) else ast.walk(scope)
    held = defaultdict(set)
    for node in sorted(nodes, key=lambda node: getattr(node, "lineno", 0)):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AugAssign(target=ast.Name(id=name)):
                parts = list(ast.walk(node.value))
                held[name] |= texts.intersection(parts)
                # Into a longer string, and not into the result of a call.
                if not isinstance(node.value, ast.Await | ast.Call) or ".format(" in ast.unparse(
                    node
                ):
                    held[name].update(*(held[p.id] for p in parts if isinstance(p, ast.Name)))
    for use in names:
        yield from ((text, [use.lineno]) for text in held[use.id])


def importers(path, row, files):
    """Where other modules read the constant that this line of a module assigns."""
    if not (line := re.match(rb"(\w+) *(:.*)?=", files[path].split(b"\n")[row - 1])):
        return
    name, module = line[1], Path(path.removesuffix("/__init__.py")).stem.encode()
    for other, content in files.items():
        if other != path and other.endswith(".py") and name in content and module in content:
            lines = enumerate(content.split(b"\n"), 1)
            yield from ((other, n) for n, text in lines if re.search(rb"\b%b\b" % name, text))


def spans_of(event):
    """Where the event happens, and where the parts of its query are written."""
    yield from event.chain
    if isinstance(event.action, QueryAction):
        query = event.action.query
        yield from (annotation.site for annotation in query.annotations if annotation.site)
        if query.offset and query.offset.site:
            yield query.offset.site
        if isinstance(event.action, Page) and event.action.pager and event.action.pager.asked:
            yield event.action.pager.asked
        if query.raw:
            yield query.origin


def knowledge(plan):
    """By path: each range of lines, what is known of it, and for which rules ("" is any)."""
    job = replace(plan.job, codes=frozenset(all_rules()) - {"PGL002"})
    evidence, known = plan.session.evidence(job), defaultdict(set)

    def note(place, what, code=""):
        known[place.path].add((place.row, place.end_row, what, code))

    for finding in plan.session.check(job).findings:
        steps = (step for route in finding.routes for step in route.steps)
        for place in (finding.location, *steps, *(one.location for one in finding.related)):
            note(place, VERDICTS[0], finding.code)
    reported = {(f.code, r.steps[-1]) for f in plan.session.check(job).findings for r in f.routes}
    verdicts = defaultdict(set)
    for silence in evidence.silences:
        verdicts[silence.chain].add((VERDICTS[1], silence.code))
    for code, place in reported:
        verdicts[place].add((VERDICTS[0], code))
    spans = {
        (span, *v)
        for chain, vs in verdicts.items()
        if type(chain) is tuple
        for span in chain
        for v in vs
    }
    for event in {id(e): e for trace in evidence.traces for e in trace.events}.values():
        action = event.action
        if isinstance(action, NotQuery) and action.operation not in ("len", "bool"):
            spans.add((event.site, VERDICTS[2] if action.kind else "the value is unknown", ""))
        elif isinstance(action, Skipped):
            spans.add((event.site, "the SQL is passed over", ""))
        elif isinstance(action, QueryAction):
            judged = verdicts[event.chain] | verdicts[evidence.locate(event.site)]
            for verdict in judged | {("a query that no rule speaks of", "")}:
                spans.update((span, *verdict) for span in spans_of(event))
    for span, what, code in spans:
        note(evidence.locate(span), what, code)
    return known


def census(folder):
    """Each place, with its verdict or else the cause that it has none."""
    for plan in prepare([folder], Options(baseline=False, noqa=False)).plans:
        known = knowledge(plan)
        for path in sorted(plan.targets):
            for lines, spelling, family in places(path, plan.job.files[path]):
                spots = [(path, line) for line in lines]
                if spelling.startswith("SQL"):
                    spots += importers(path, lines[0], plan.job.files)
                here = {
                    what
                    for file, line in spots
                    for row, end, what, code in known[file]
                    if row <= line <= end and (not code or code.startswith(FAMILIES[family]))
                }
                best = next((v for v in VERDICTS if v in here), min(here, default="not reached"))
                yield plan.root / path, lines[0], spelling, best


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clones", type=Path, metavar="CLONES")
    parser.add_argument("--set", choices=("used", "fresh"), help="default: both")
    parser.add_argument("--only", default="", metavar="PATTERN", help="to find in OWNER/NAME")
    parser.add_argument("--list", action="store_true", help="print the places with no verdict")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # of other projects' escape sequences
    with open(CORPUS / "census.tsv", encoding="utf-8") as stream:
        projects = list(csv.DictReader(stream, delimiter="\t"))
    totals, causes = defaultdict(Counter), Counter()
    for project in projects:
        if arguments.set in (None, project["set"]) and re.search(arguments.only, project["repo"]):
            folder = checkout(arguments.clones, project["repo"], project["commit"])
            for file, row, spelling, verdict in census(folder):
                for name in (project["repo"], "all"):
                    totals[name][verdict] += 1
                if verdict not in VERDICTS:
                    causes[spelling, verdict] += 1
                    if arguments.list:
                        print(f"{file}:{row}\t{spelling}\t{verdict}", flush=True)
    print("\n| Project | Places | Reported | Silent, with a reason | No query | With a verdict |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, counts in sorted(totals.items(), key=lambda item: item[0] == "all"):
        cells = [counts[verdict] for verdict in VERDICTS]
        share = f"{sum(cells) / counts.total():.0%}"
        print("|", " | ".join(map(str, (name, counts.total(), *cells, share))), "|")
    print("\n| Spelling | Why there is no verdict | Places |\n|---|---|--:|")
    for (spelling, cause), number in causes.most_common():
        print(f"| {spelling} | {cause} | {number} |")


if __name__ == "__main__":
    main()
