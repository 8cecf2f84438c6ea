"""The five descriptive stages, cell by cell, beside the calibrated test."""

import math

import numpy as np

from holdwater.servers.inputs import significance
from holdwater.servers.inputs.signals.models import Cell
from holdwater.servers.inputs.signals.study import Sample, Trial
from holdwater.shared.i18n import say
from holdwater.shared.text import counted


def describe_cells(trial: Trial, min_episodes: int) -> list[Cell]:
    cells = [_cell(sample, trial, min_episodes) for sample in trial.samples]
    family = [cell for cell in cells if cell.tested]
    p_values = np.array([1.0 if cell.episode_p is None else cell.episode_p for cell in family])
    for cell, p_value, adjusted in zip(family, p_values, significance.benjamini_hochberg(p_values), strict=True):
        cell.bh_p, cell.bonferroni_p = float(adjusted), min(float(p_value) * len(family), 1.0)
    return cells


def _cell(sample: Sample, trial: Trial, min_episodes: int) -> Cell:
    cell = Cell(
        horizon=sample.windows.label,
        side="high" if sample.side > 0 else "low",
        tested=sample.z is not None,
        n_firings=len(sample.rows),
        n_episodes=sample.n_episodes,
    )
    if not cell.tested:
        cell.excluded_because = _why_excluded(sample, min_episodes)
    if not cell.n_firings:
        return cell
    forward = sample.windows.returns
    cell.mean_return, cell.drift = float(forward[sample.rows].mean()), float(forward[sample.eligible].mean())
    cell.excess_return = cell.mean_return - cell.drift
    excess = forward[sample.rows] - cell.drift
    starts = np.flatnonzero(np.diff(sample.episodes, prepend=-1))
    by_episode = np.add.reduceat(excess, starts) / np.diff(starts, append=len(excess))
    cell.episode_excess_return = float(by_episode.mean())
    if cell.tested:
        cell.naive_t, cell.naive_p = significance.t_test(excess) or (None, None)
        cell.episode_t, cell.episode_p = significance.t_test(by_episode) or (None, None)
        cell.calibrated_z, cell.calibrated_p = sample.z, trial.p_of(sample)
        needed = significance.detectable_z(len(trial.tested))
        cell.detectable_d = needed / math.sqrt(sample.n_episodes)
        cell.detectable_return = needed * sample.error / cell.n_firings
    return cell


def _why_excluded(sample: Sample, min_episodes: int) -> str:
    if not sample.eligible.any():
        return say("the horizon is longer than the data")
    if sample.n_episodes < min_episodes:
        return say(
            "{episodes} with a complete window, under {min_episodes}",
            episodes=counted(sample.n_episodes, "episode"),
            min_episodes=min_episodes,
        )
    return say("the signal or the price does not vary in its windows")
