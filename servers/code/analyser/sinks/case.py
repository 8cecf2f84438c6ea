"""Everything that the rules may read about one file."""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain.facts import Facts
from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity, Weight
from holdwater.servers.code.analyser.domain.project import Project, Source
from holdwater.servers.code.analyser.domain.timing import Site
from holdwater.servers.code.analyser.outline.crossings import Crossing
from holdwater.servers.code.analyser.outline.survey import crossings, survey
from holdwater.servers.code.analyser.sinks import alibis, earnings, inputs, outputs, races, weighing
from holdwater.servers.code.analyser.sinks.gaps import gaps_in
from holdwater.servers.code.analyser.sinks.helpers import lost_sight_of
from holdwater.servers.code.analyser.sinks.leak import Doubt, Leak, Question


class Case:
    def __init__(self, project: Project, source: Source, facts: Facts) -> None:
        self.project, self.source, self.facts = project, source, facts
        facts.traded_through -= lost_sight_of(facts, source.path)
        self.earnings = earnings.judge(facts)
        handed_on = outputs.judge(facts, source)
        fitted = (leak for fit in facts.fits for leak in inputs.leaks(fit, project.source(fit.site.file)))
        self._leaks = [*fitted, *handed_on.leaks, *earnings.leaks(self.earnings, project)]
        for leak in self._leaks:
            if leak.guess is None and leak.severity.blocks:
                leak.guess = alibis.for_leak(project, leak)
        signs, consulted = survey(project, source)
        weighed = weighing.weigh(signs, facts, self._leaks)
        self._leaks += weighed.leaks
        self._questions = [*weighed.questions, *races.questions(facts, source)]
        self.files = facts.files | consulted
        self._doubts = handed_on.doubts + self.earnings.doubts
        self.unfollowed = gaps_in(facts, source)

    def reaching_a_sink(self, hazard: Hazard) -> list[Leak]:
        """The reads that this hazard made, and that were still ahead where they were used."""
        return [leak for leak in self._leaks if leak.hazard == hazard]

    def doubts(self, hazard: Hazard) -> list[Doubt]:
        """The reads that this hazard made, and that are leaks only if they are put to a use that was not seen."""
        possible = (leak for leak in self.reaching_a_sink(hazard) if leak.severity == Severity.POSSIBLE)
        rated = [Doubt(leak.read.cause, Weight.FAIR) for leak in possible if leak.read and leak.read.cause]
        return rated + [doubt for doubt in self._doubts if doubt.cause.hazard == hazard]

    def questions(self, hazard: Hazard) -> list[Question]:
        """What the outline of the code leaves open."""
        return [question for question in self._questions if question.hazard == hazard]

    def crossings(self) -> list[Crossing]:
        return weighing.left_open(crossings(self.project, self.source), self.facts)

    def site(self, node: ast.AST) -> Site:
        return Site(self.source.path, node)
