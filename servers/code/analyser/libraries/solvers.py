"""Solvers that leave their answer in variables: torch's gradient descent, and cvxpy."""

from __future__ import annotations

from dataclasses import dataclass

from holdwater.servers.code.analyser.domain.flow import as_data, combine
from holdwater.servers.code.analyser.domain.handles import Model
from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.run import Call, Run
from holdwater.servers.code.analyser.domain.timing import Site, latest, merge
from holdwater.servers.code.analyser.domain.values import NONE, UNKNOWN, Data, Handle, Seq, Trait, Value
from holdwater.servers.code.analyser.libraries.registry import (
    Table,
    function,
    handle,
    handle_attribute,
    method,
    short_name,
)
from holdwater.servers.code.analyser.operations import motion
from holdwater.shared.i18n import say

# The names of saved values.
LAYERS, GRADIENTS, LOADED, SOLUTION = "<layers>", "<gradients>", "<loaded weights>", "<solution>"


@method("backward")
def _backward(loss: Table, call: Call) -> Value:
    """The layers that were used since the last such step have now learnt from the rows of this loss."""
    run = call.run
    words = say("{what} is fitted on rows that it is then traded or scored on", what=say("A model"))
    seen = (read for read in as_data(loss).reads if read.cause and not read.per_row and not read.cause.weak)
    reads = latest(
        read.moved(read.at, call.cause(Hazard.FIT, words, origin=read.cause.origin))
        for read in seen
        if read.cause and read.hazard in (Hazard.STATISTIC, Hazard.OUTCOME_AS_INPUT)
    )
    for layer in getattr(run.saved.pop(LAYERS, None), "items", ()) if run.uncalled is None else ():
        run.change(layer, learned=merge(layer.learned, reads))
        run.saved[GRADIENTS] = Data(layer.learned)
    return UNKNOWN


@function("torch", "SGD Adam AdamW RMSprop Adagrad")
def _optimiser(call: Call) -> Value:
    """Another network is about to be trained."""
    for name in (LAYERS, GRADIENTS, LOADED):
        call.run.saved.pop(name, None)
    return UNKNOWN


@function(
    "torch",
    """mse_loss l1_loss smooth_l1_loss huber_loss cross_entropy nll_loss binary_cross_entropy
    binary_cross_entropy_with_logits""",
)
def _loss(call: Call) -> Value:
    return motion.reduce(call.run, combine(call.operands()), short_name(call), call.site).flagged(Trait.MODELLED)


def learned_by(layer: Model, run: Run) -> Data:
    if run.uncalled is not None:
        return UNKNOWN
    run.saved[LAYERS] = Seq.of(dict.fromkeys((*getattr(run.saved.get(LAYERS), "items", ()), layer)))
    return Data(merge(layer.learned, as_data(run.saved.get(LOADED)).reads))


@dataclass(eq=False)
class Variable(Handle):
    """What cvxpy solves for."""


@function("cvxpy", "Variable")
def _variable(call: Call) -> Value:
    return Variable()


@function("cvxpy", "Problem")
def _problem(call: Call) -> Value:
    given = combine(call.operands())
    solved = motion.reduce(call.run, given.but(kind=None), "solve", call.site, Hazard.FIT)
    call.run.saved[SOLUTION] = Data(solved.reads, flags=Trait.WIDE)
    return Variable()


@handle_attribute(Variable)
def _value(run: Run, variable: Variable, name: str, site: Site) -> Value:
    return run.saved.get(SOLUTION, UNKNOWN) if name == "value" else UNKNOWN


@handle(Variable)
def _solve(variable: Variable, call: Call) -> Value:
    return UNKNOWN


def network_state(call: Call) -> Value | None:
    """A network's weights carry what they were trained on, and what they were picked by."""
    run, given = call.run, call.arg(0)
    if call.name == "state_dict":
        return Model(call.name, learned=as_data(run.saved.get(GRADIENTS)).reads)
    if call.name != "load_state_dict":
        return None
    if isinstance(given, Model) and (given.sources is None or given.sources & run.sources):
        run.saved[LOADED] = Data(merge(given.learned, given.chosen))
    return NONE
