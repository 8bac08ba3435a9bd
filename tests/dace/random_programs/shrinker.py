"""Makes a program smaller for as long as it stays well defined and keeps failing."""

import ast
import copy
from collections.abc import Callable, Iterator

from reference import is_well_defined


def smaller_parts(node: ast.AST) -> Iterator[ast.AST | list[ast.stmt]]:
    """What could stand in the node's place."""
    if isinstance(node, ast.stmt):
        yield []
    match node:
        case ast.If() | ast.For() | ast.While():
            yield node.body
            yield node.orelse
        case ast.AugAssign():
            yield ast.Assign([node.target], node.value, lineno=0)
        case ast.BinOp():
            yield from (node.left, node.right)
        case ast.BoolOp():
            yield from node.values
        case ast.IfExp():
            yield from (node.body, node.orelse)
        case ast.UnaryOp(operand=operand) if not isinstance(operand, ast.Constant):
            yield operand
        case ast.Call(func=ast.Attribute(attr="astype", value=array)):
            yield array
        case ast.Call():
            yield from node.args


class Replacement(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST | list[ast.stmt]) -> None:
        self.old, self.new = old, new

    def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        return self.new if node is self.old else self.generic_visit(node)


def smaller_programs(source: str) -> list[str]:
    tree = ast.parse(source)
    programs = set()
    for node in ast.walk(tree):
        for part in smaller_parts(node):
            whole, old, new = copy.deepcopy((tree, node, part))
            Replacement(old, new).generic_visit(whole)
            programs.add(ast.unparse(whole))
    return sorted(programs, key=lambda program: (len(program), program))


def shrink(source: str, still_fails: Callable[[str], bool]) -> str:
    while True:
        candidates = (each for each in smaller_programs(source) if "def program" in each and is_well_defined(each))
        smaller = next(filter(still_fails, candidates), None)
        if smaller is None:
            return source
        source = smaller
