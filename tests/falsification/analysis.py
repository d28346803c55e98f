"""A notebook's own analysis, run on results in which a claim is false.

Each experiment and simulation has a function in `PAPER/NOTEBOOK.py`, beside this file. The function has the claim's
name, its arguments are variables of the claim's notebook, and it alters them in place or returns new values by
name. Only the statements that lead to the notebook's claims run, so nothing is drawn.
"""

import ast
import copy
import inspect
import re
import symtable
from dataclasses import dataclass

import nbformat

from assaybook.lab import project
from assaybook.lab.claims import claims


@dataclass(frozen=True, eq=False)
class Step:
    """One top-level statement, with the variables that it reads, binds anew, and binds or changes."""

    node: ast.stmt
    reads: set
    replaces: set
    writes: set

    def run(self, variables):
        exec(compile(ast.Module([self.node], []), ast.unparse(self.node)[:100], "exec"), variables)


def step(node):
    table = symtable.symtable(ast.unparse(with_comprehensions_closed(node)), "cell", "exec")
    bound = {each.get_name() for each in table.get_symbols() if each.is_assigned() or each.is_imported()}
    reads = globals_read(table) | set(re.findall(r"@(\w+)", ast.unparse(node)))  # as in a query of pandas
    added_to = [each.target for each in ast.walk(node) if isinstance(each, ast.AugAssign)]
    reads |= bound & {each.id for each in added_to if isinstance(each, ast.Name)}
    is_definition = isinstance(node, ast.FunctionDef | ast.ClassDef)
    changed = set() if is_definition else changed_in_place(node)
    # A loop's variables are its own, and what a branch binds may keep its earlier value.
    loops = [] if is_definition else [each for each in ast.walk(node) if isinstance(each, ast.For)]
    own = {name.id for loop in loops for name in names_in(loop.target)}
    replaces = set() if isinstance(node, ast.If | ast.Try) else bound
    return Step(node, reads - own - {"page"}, replaces, (bound | changed) - {"page"})


def with_comprehensions_closed(node):
    """A copy with each comprehension inside a lambda, or else its variables would count as the notebook's."""

    class Closer(ast.NodeTransformer):
        def close(self, comprehension):
            return ast.Lambda(ast.arguments(), comprehension)

        visit_ListComp = visit_SetComp = visit_DictComp = close

    has_walrus = any(isinstance(each, ast.NamedExpr) for each in ast.walk(node))  # which binds outside
    return node if has_walrus else Closer().visit(copy.deepcopy(node))


def names_in(node):
    return [each for each in ast.walk(node) if isinstance(each, ast.Name)]


def globals_read(table):
    own = {each.get_name() for each in table.get_symbols() if each.is_referenced() and each.is_global()}
    return own.union(*map(globals_read, table.get_children()))


def changed_in_place(node):
    """The `x` of `x[...] = ...`, `x.a = ...` and `x.append(...)`."""
    targets = [each for each in ast.walk(node) if isinstance(getattr(each, "ctx", None), ast.Store)]
    targets = [each for each in targets if isinstance(each, ast.Subscript | ast.Attribute)]
    calls = [each.value for each in ast.walk(node) if isinstance(each, ast.Expr)]
    targets += [each.func for each in calls if isinstance(getattr(each, "func", None), ast.Attribute)]
    found = set()
    for target in targets:
        while isinstance(target, ast.Subscript | ast.Attribute):
            target = target.value
        if isinstance(target, ast.Name):
            found.add(target.id)
    return found


def judges(node, checks):
    """Whether a statement judges a claim, other than those that it names as one of `checks`."""
    calls = [each for each in ast.walk(node) if isinstance(each, ast.Call)]
    named = [getattr(each.args[0], "value", None) for each in calls if ast.unparse(each.func) == "page.claim"]
    return any(name not in checks for name in named)


def steps_to_the_claims(name):
    cells = nbformat.read(project.notebook(name), 4).cells
    sources = [
        cell.source
        for cell in cells
        if cell.cell_type == "code" and "solution" not in cell.metadata.get("tags", [])
    ]
    checks = [key for key, claim in claims(name.partition("/")[0]).items() if claim.kind == "check"]
    kept, needed = [], set()
    for each in reversed([step(node) for source in sources for node in ast.parse(source).body]):
        if each.writes & needed or judges(each.node, checks):
            kept.append(each)
            needed = (needed - each.replaces) | each.reads
    return kept[::-1]


class Judge:
    """Stands where a notebook has its page. It notes verdicts, and shows nothing."""

    def __init__(self, paper):
        self.claims, self.verdict_of = claims(paper), {}

    def claim(self, name, measured, *, applies=True, **shown):
        claim = self.claims[name]
        self.verdict_of[name] = claim.judge(claim.estimates(measured)) if applies else "not applicable"
        return self.verdict_of[name]

    def __getattr__(self, name):
        return lambda *arguments, **options: None


class Analysis:
    """The statements of a notebook that lead to its claims, and the `verdicts` that they reach as they stand."""

    def __init__(self, name):
        self.paper, self.steps, self.after = name.partition("/")[0], steps_to_the_claims(name), {}
        variables = {"__name__": "__main__", "page": Judge(self.paper)}
        for each in self.steps:
            each.run(variables)
            self.after[each] = {key: variables[key] for key in each.writes if key in variables}
        self.verdicts = variables["page"].verdict_of

    def verdicts_if(self, alter):
        """The verdicts that are reached again when `alter` has changed its variables, as they were last written."""
        copies = {
            key: copy.deepcopy(self.after[self.last_to_write(key)][key])
            for key in inspect.signature(alter).parameters
        }
        changed = copies | (alter(**copies) or {})
        variables, altered = {"__name__": "__main__", "page": Judge(self.paper)}, set()
        for each in self.steps:
            if self.is_reached(each, altered):
                for key in (each.writes - each.replaces) & variables.keys():
                    if not inspect.ismodule(variables[key]):
                        variables[key] = copy.deepcopy(variables[key])
                each.run(variables)
                altered |= each.writes
            else:
                self.restore(each, variables)
                altered -= each.replaces
            for key in changed:
                if each is self.last_to_write(key):
                    variables[key] = changed[key]
                    altered.add(key)
        return variables["page"].verdict_of

    def last_to_write(self, variable):
        writers = [each for each in self.steps if variable in each.writes]
        assert writers, f"no claim of this notebook depends on {variable}"
        return writers[-1]

    def restore(self, each, variables):
        """Give `variables` what a step left, without its work. A function must see them, so it is defined again."""
        if isinstance(each.node, ast.FunctionDef):
            each.run(variables)
        else:
            variables |= self.after[each]

    def is_reached(self, each, altered):
        """Whether a step reads an altered variable, by itself or through functions of the notebook."""
        if isinstance(each.node, ast.FunctionDef):
            return False
        reads = set(each.reads)
        for function in reversed(self.steps):
            if isinstance(function.node, ast.FunctionDef) and function.writes & reads:
                reads |= function.reads
        return bool(reads & altered)
