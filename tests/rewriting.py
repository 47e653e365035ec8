"""Rewrites a project without changing its meaning, and compares the findings before and after.

To try a real project: `python tests/rewriting.py FOLDER [SEED]`. It prints each difference.
"""

import ast
import io
import random
import sys
import tokenize
from collections import Counter
from pathlib import Path

from pagelint.project.knowledge import Knowledge
from pagelint.rules import all_rules
from pagelint.run.analysis import analyse
from pagelint.run.job import Job

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# Words that a careless search of the text would take for code.
COMMENTS = ["cache = cursor.count()", "order_by, offset, limit", "auto_now_add=True", "x" * 300]


def names_in(nodes):
    return {n.id for node in nodes for n in ast.walk(node) if isinstance(n, ast.Name)}


def move_definitions(tree, chance):
    """Shuffles each run of definitions that don't need one another in order to be defined."""

    def needs(node):
        if isinstance(node, ast.ClassDef):
            return names_in([node])
        return names_in([*node.decorator_list, node.args, *filter(None, [node.returns])])

    for holder in (n for n in ast.walk(tree) if isinstance(n, ast.Module | ast.ClassDef)):
        runs = [[]]
        for node in holder.body:
            if not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
                runs += [[node], []]
            elif any(
                {node.name, *needs(node)} & {o.name} or node.name in needs(o) for o in runs[-1]
            ):
                runs.append([node])
            else:
                runs[-1].append(node)
        holder.body = [node for run in runs for node in chance.sample(run, len(run))]


def rename_locals(tree, chance):
    """Gives a meaningless name to each variable of a function that only its own code can see."""
    taken = names_in([tree])
    outer = [n for h in ast.walk(tree) if isinstance(h, ast.Module | ast.ClassDef) for n in h.body]
    for function in (node for node in outer if isinstance(node, FUNCTIONS)):
        inside = [node for statement in function.body for node in ast.walk(statement)]
        used = [node for node in inside if isinstance(node, ast.Name)]
        if {"locals", "vars", "eval"} & {node.id for node in used}:
            continue
        if any(isinstance(n, ast.ClassDef | ast.Global | ast.Nonlocal | ast.Match) for n in inside):
            continue
        fixed = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
        fixed |= {getattr(n, "asname", None) or getattr(n, "name", None) for n in inside}
        stored = sorted({node.id for node in used if isinstance(node.ctx, ast.Store)} - fixed)
        free = [name for n in range(len(stored) + 900) if (name := f"v{n}") not in taken]
        new = dict(zip(stored, chance.sample(free, len(stored)), strict=True))
        for node in used:
            node.id = new.get(node.id, node.id)


def relaid(text, chance, comments, spacing):
    """The same tokens, with comments between the lines, or spaces and breaks inside brackets."""
    lines, depth, in_text, additions = text.split("\n"), 0, 0, []
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        kind = tokenize.tok_name[token.type]
        in_text += kind.endswith("STRING_START") - kind.endswith("STRING_END")
        if kind == "NEWLINE" and comments and chance.random() < 0.6:
            additions.append((token.start, "".join(f"\n# {c}" for c in chance.sample(COMMENTS, 2))))
        elif kind == "OP" and not in_text:
            depth += (token.string in "([{") - (token.string in ")]}")
            if spacing and token.string == "=":
                additions += [(token.start, " "), (token.end, " ")]
            elif spacing and depth and token.string in "(," and chance.random() < 0.4:
                additions.append((token.end, "\n" + " " * chance.randrange(12)))
    for (row, column), added in reversed(additions):
        lines[row - 1] = lines[row - 1][:column] + added + lines[row - 1][column:]
    return "\n".join(lines)


KINDS = ("comments", "format", "moves", "names")


def placed_nodes(node):
    """Statements and expressions, outermost first. An f-string's parts have no sure places."""
    if isinstance(node, ast.stmt | ast.expr):
        yield node
    for child in () if isinstance(node, ast.JoinedStr) else ast.iter_child_nodes(node):
        yield from placed_nodes(child)


def extent(node):
    return (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)


def rewritten(text, chance, kinds):
    """The new text, and the extent of each node in it with that node's extent in the old."""
    tree = ast.parse(text)
    if "moves" in kinds:
        move_definitions(tree, chance)
    if "names" in kinds:
        rename_locals(tree, chance)
    new = relaid(ast.unparse(tree) + "\n", chance, "comments" in kinds, "format" in kinds)
    pairs = zip(placed_nodes(ast.parse(new)), placed_nodes(tree), strict=True)
    return new, [(extent(after), extent(before)) for after, before in pairs]


def findings(files, extents):
    """Each finding's code and level, at the start that the node around it had at first."""
    job = Job({p: text.encode() for p, text in files.items()}, frozenset(all_rules()), Knowledge())
    found = Counter()
    for finding in analyse(job):
        at, lines = finding.location, files[finding.location.path].split("\n")
        start = at.row, len(lines[at.row - 1][: at.column - 1].encode())
        end = at.end_row, len(lines[at.end_row - 1][: at.end_column - 1].encode())
        around = [old for new, old in extents.get(at.path, ()) if new[0] <= start and end <= new[1]]
        found[at.path, around[-1][0] if around else start, finding.code, finding.level] += 1
    return found


class Project:
    def __init__(self, files):
        self.files, self.python, extents = files, [], {}
        for path, text in files.items():
            try:
                nodes = placed_nodes(ast.parse(text)) if path.endswith(".py") else None
            except SyntaxError:  # written for a later Python than this one
                continue
            if nodes is not None:
                self.python.append(path)
                extents[path] = [(extent(node), extent(node)) for node in nodes]
        self.findings = findings(files, extents)

    def differences(self, seed, kinds=KINDS):
        chance = random.Random(seed)
        new = {path: rewritten(self.files[path], chance, kinds) for path in self.python}
        texts = self.files | {path: text for path, (text, _) in new.items()}
        after = findings(texts, {path: extents for path, (_, extents) in new.items()})
        changes = (("lost", self.findings - after), ("new", after - self.findings))
        return sorted(
            f"{path}:{start[0]}: {word} {code} ({level})"
            for word, found in changes
            for path, start, code, level in found
        )


def main(folder, seed="0"):
    from pagelint.source import discovery, limits
    from pagelint.source.globs import Globs

    limits.own_process()
    paths = discovery.list_files(Path(folder), Globs([])).files
    texts = {path: Path(folder, path).read_text("utf-8-sig", "replace") for path in paths}
    project = Project(texts)
    print(f"{project.findings.total()} findings")
    for kinds in (("comments", "format"), ("moves",), ("names",)):
        for line in project.differences(int(seed), kinds):
            print(f"{'+'.join(kinds)}: {line}")


if __name__ == "__main__":
    main(*sys.argv[1:])
