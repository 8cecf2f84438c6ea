"""A finding, with all that its rule may read to write an edit."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from holdwater.servers.code.analyser.domain.timing import Site
from holdwater.servers.code.analyser.rules.editing.code import Code
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak


@dataclass(frozen=True)
class Fault:
    code: Code
    leak: Leak
    case: Case

    @property
    def call(self) -> ast.Call | None:
        """Code inside a query string has no place of its own in the file."""
        node = self.leak.site.node
        return node if isinstance(node, ast.Call) and node in self.code.parents else None

    @property
    def sink(self) -> ast.AST | None:
        return self.leak.sink.node if self.leak.sink else None

    @property
    def downstream(self) -> list[ast.AST]:
        """The statements between the leak and its sink, and the sink."""
        sites: list[Site] = []
        step = self.leak.read.trail if self.leak.read else None
        while step is not None:
            sites.append(step.site)
            step = step.before
        own = self.code.statement(self.leak.site.node)
        codes = {site.file: self.code for site in sites if site.file == self.code.source.path}
        codes |= {file: Code(self.case.project.source(file)) for file in {site.file for site in sites} - set(codes)}
        found = dict.fromkeys(codes[site.file].statement(site.node) for site in sites)
        return [each for each in (*found, self.sink) if each is not None and each is not own]
