"""What a script's source shows of its project. It imports little, since a user's own command waits for it."""

import ast
import os
from collections.abc import Sequence
from pathlib import Path

from holdwater.shared.source.imports import Import, Resolver, imports_in
from holdwater.shared.source.notebooks import code_cells
from holdwater.shared.source.text import UnreadableError


def survey(script: str, roots: Sequence[str]) -> tuple[list[str], list[str]]:
    """The project's files that a script plainly imports, itself first, and the other modules that those import."""
    resolver, others = Resolver(), dict[str, None]()

    def imports_of(path: str) -> list[Import]:
        found = imports_of_file(path)
        for each in found:
            own = resolver.find(each, path, [*roots, Path(path).parent.as_posix()])
            if not each.level and not (own and own.file):
                others[each.module] = None
        return found

    code = [os.path.realpath(each) for each in resolver.reached(Path(script).as_posix(), roots, imports_of)]
    return code, list(others)


def imports_of_file(path: str) -> list[Import]:
    return [each for tree in syntax_trees(path) for each in imports_in(tree)]


def syntax_trees(path: str) -> list[ast.Module]:
    """None for a file that cannot be parsed: running it will say why."""
    try:
        content = Path(path).read_bytes()
        if path.endswith(".ipynb"):
            return [ast.parse(cell.code) for cell in code_cells(content)]
        return [ast.parse(content)]
    except (OSError, SyntaxError, ValueError, RecursionError, UnreadableError):
        return []
