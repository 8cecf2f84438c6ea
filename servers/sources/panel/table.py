"""Reading a table of subjects and sources, wide (a column per source) or long (a row per score)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdwater.servers.sources.constructs import CONSTRUCTS, construct_name
from holdwater.servers.sources.vendors.generic import TIERS
from holdwater.shared.errors import InputError
from holdwater.shared.tables import Reading, Table, read_table
from holdwater.shared.text import one_line, quote

MOST_SOURCES = 300
MOST_CELLS = 50_000_000
SUBJECT_NAMES = ("subject", "address", "token", "symbol", "ticker", "asset", "item", "case", "name", "id")
ROW_NUMBER_NAMES = ("index", "row", "subject_id", "token_id", "item_id", "case_id", "chain", "chain_id", "Unnamed: 0")
SOURCE_NAMES = ("source", "source_id", "vendor", "judge", "rater")
SCORE_NAMES = ("score", "risk", "risk_score", "value")
LABEL_NAMES = ("label", "labels", "is_bad", "bad", "is_scam", "scam", "is_fraud", "ground_truth", "truth", "outcome")
BAD = ("1", "1.0", "true", "yes", "bad", "scam", "fraud", "rug", "rugpull", "honeypot", "malicious", "risky", "unsafe")
GOOD = ("0", "0.0", "false", "no", "good", "safe", "legit", "legitimate", "benign", "normal", "clean", "ok")
WORDS = {word: 100 * (word in BAD) for word in (*BAD, *GOOD) if word.isalpha()}
WORDS |= {tier.lower(): score for tier, score in TIERS.items()}

Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Panel:
    """`scores` has a row per source and a column per subject, NaN for no answer. In `labels`, 1 is bad, NaN unknown."""

    sources: list[str]
    scores: Scores
    constructs: list[str | None]
    models: list[str | None]
    labels: Scores | None

    def by_construct(self) -> dict[str | None, list[int]]:
        groups: dict[str | None, list[int]] = {}
        for index, construct in enumerate(self.constructs):
            groups.setdefault(construct, []).append(index)
        return groups


@dataclass
class _Layout:
    sources: list[str]
    scores: Scores
    labels: Scores | None
    constructs: dict[str, str]
    models: dict[str, str]
    columns: dict[str, str]
    notes: list[str]


def read_panel(
    data: Any, labels: str | None, constructs: Mapping[str, str], models: Mapping[str, str]
) -> tuple[Panel, Reading]:
    table = read_table(data, "table", role="context")
    if len(table) == 1 and all("." in name for name in table.columns):
        repair = 'Give a list with a record for each subject, as in [{"subject": "x", "goplus": 5}].'
        raise InputError("table", "it is one nested object, which does not say which keys are the subjects", repair)
    label = table.pick_optional(labels, [(name,) for name in LABEL_NAMES], "labels")
    subject, source, score = (_first(table, names) for names in (SUBJECT_NAMES, SOURCE_NAMES, SCORE_NAMES))
    layout = (
        _long(table, subject, source, score, label) if subject and source and score else _wide(table, subject, label)
    )

    answered = layout.scores[~np.isnan(layout.scores)]
    if answered.size and answered.max() <= 1:
        layout.scores = np.round(layout.scores * 100, 9)
        layout.notes.append("Every score is from 0 to 1, so all were multiplied by 100.")
    for name in layout.sources:
        if (tag := construct_name(name.rpartition(":")[2])) in CONSTRUCTS and tag:
            layout.constructs.setdefault(name, tag)
    tags = layout.constructs | _per_source(constructs, layout.sources, "constructs")
    origins = layout.models | _per_source(models, layout.sources, "models")
    panel = Panel(
        sources=[one_line(name, 80) for name in layout.sources],
        scores=layout.scores,
        constructs=[construct_name(one_line(tags.get(name, ""), 60)) for name in layout.sources],
        models=[one_line(origins.get(name, ""), 60).lower() or None for name in layout.sources],
        labels=layout.labels,
    )
    return panel, table.reading(columns=layout.columns | ({"labels": label} if label else {}), notes=layout.notes)


def _first(table: Table, names: tuple[str, ...]) -> str | None:
    return next(filter(None, (_whole_name(table, name) for name in names)), None)


def _whole_name(table: Table, name: str) -> str | None:
    # The table would also match the last part of goplus.score.
    found = table.find(name)
    return found if found and "." not in found else None


def _wide(table: Table, subject: str | None, label: str | None) -> _Layout:
    others = {label, *(_whole_name(table, name) for name in (*SUBJECT_NAMES, *ROW_NUMBER_NAMES))}
    numeric = set(table.numeric_columns())
    candidates = [name for name in table.columns if name not in others]
    if not subject and len(candidates) > 1 and candidates[0] in numeric and _is_row_number(table, candidates[0]):
        del candidates[0]
    sources = [name for name in candidates if name in numeric or _in_words(table, name) is not None]
    _check_size(len(sources), len(table))
    ignored = [name for name in table.columns if name not in (*sources, subject, label)]
    notes = [f"Not taken as sources: {one_line(', '.join(ignored), 200)}."] if ignored else []
    if subject and (repeats := len(table) - len({*zip(*map(table.texts, _keys(table, subject)), strict=True)})):
        cause = f"{repeats:,} rows repeat a subject in column {quote(subject)}, and would be counted again"
        raise InputError("table", cause, "Keep one row for each subject, or give the columns subject, source, score.")
    scores = np.stack([_scores(table, name) for name in sources])
    labels = _labels(table, label) if label else None
    return _Layout(sources, scores, labels, {}, {}, {"subject": subject} if subject else {}, notes)


def _keys(table: Table, subject: str) -> list[str]:
    """One ticker on two chains, or on two dates, is two subjects."""
    qualifiers = (_whole_name(table, name) for name in ("chain", "chain_id", "id", "date", "time", "timestamp"))
    return [subject, *filter(None, qualifiers)]


def _is_row_number(table: Table, column: str) -> bool:
    values = table.numbers(column, missing=True)
    return len(values) > 2 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _long(table: Table, subject: str, source: str, score: str, label: str | None) -> _Layout:
    for column in (subject, source):
        if None in (cells := table.texts(column)):
            raise table.error(cells.index(None), column, "has no value", "Fill it in, or remove the row.")
    names = [name or "" for name in table.texts(source)]
    construct, model = _first(table, ("construct",)), _first(table, ("model", "provider"))
    tags = table.texts(construct) if construct else [None] * len(table)
    origins: list[str | None] = table.texts(model) if model else [None] * len(table)
    if len(set(zip(names, tags, strict=True))) > len(set(names)):  # A vendor with several constructs.
        names = [f"{name}:{tag}" if tag else name for name, tag in zip(names, tags, strict=True)]
        origins = [origin or name.rpartition(":")[0] or name for origin, name in zip(origins, names, strict=True)]
    sources, rows = _coded(names)
    keys = [column for column in _keys(table, subject) if column == subject or column.lower() != "id"]
    subjects, columns = _coded(list(zip(*map(table.texts, keys), strict=True)))
    _check_size(len(sources), len(subjects))

    cells_at = rows * len(subjects) + columns
    order = np.argsort(cells_at, kind="stable")
    if (again := order[1:][np.diff(cells_at[order]) == 0]).size:
        repair = "Keep one score for each; give repeated votes their own source names and one model."
        raise table.error(int(again.min()), subject, "is scored twice by one source", repair)
    scores = np.full((len(sources), len(subjects)), np.nan)
    scores[rows, columns] = _scores(table, score)
    return _Layout(
        sources=sources,
        scores=scores,
        labels=_labels_by_subject(table, label, columns, len(subjects)) if label else None,
        constructs={name: tag for name, tag in zip(names, tags, strict=True) if tag},
        models={name: origin for name, origin in zip(names, origins, strict=True) if origin},
        columns={"subject": subject, "source": source, "score": score},
        notes=[],
    )


def _coded(values: list[Any]) -> tuple[list[Any], NDArray[np.intp]]:
    codes: dict[Any, int] = {}
    coded = np.array([codes.setdefault(value, len(codes)) for value in values], dtype=np.intp)
    return list(codes), coded


def _check_size(sources: int, subjects: int) -> None:
    if not sources:
        repair = "Give a row per subject and a column of scores per source, or the columns subject, source, score."
        raise InputError("table", "it has no column of scores", repair)
    if sources > MOST_SOURCES or sources * subjects > MOST_CELLS:
        cause = f"{sources:,} sources by {subjects:,} subjects is over the limit"
        raise InputError("table", cause, f"Give up to {MOST_SOURCES} sources, as columns, and {MOST_CELLS:,} cells.")


def _in_words(table: Table, column: str) -> Scores | None:
    """Votes (yes is 100, no is 0) or tiers. None if the column holds anything else."""
    filled = np.flatnonzero(~table.blank(column))
    scores = np.full(len(table), np.nan)
    for rows in (filled[:1], filled):  # One cell is enough to rule out a column of numbers.
        found = [WORDS.get((text or "").lower()) for text in table.take(rows).texts(column)]
        if None in found:
            return None
        scores[rows] = found
    return scores


def _scores(table: Table, column: str) -> Scores:
    if (votes := _in_words(table, column)) is not None:
        return votes
    values = table.numbers(column, missing=True)
    if (outside := (values < 0) | (values > 100)).any():
        repair = "Scores run from 0 (safe) to 100. Leave a cell empty for no answer, and remove other columns."
        raise table.error(int(outside.argmax()), column, "is not a score", repair)
    return values


def _labels(table: Table, column: str) -> Scores:
    meanings = dict.fromkeys(BAD, 1.0) | dict.fromkeys(GOOD, 0.0) | {"unknown": np.nan}
    labels = np.full(len(table), np.nan)
    texts = table.texts(column)
    for index in np.flatnonzero(~table.blank(column)).tolist():
        word = (texts[index] or "").lower()
        if word not in meanings:
            raise table.error(index, column, "is not a label", "Write 1 or bad, 0 or good, or leave it empty.")
        labels[index] = meanings[word]
    return labels


def _labels_by_subject(table: Table, column: str, subjects: NDArray[np.intp], count: int) -> Scores:
    by_row = _labels(table, column)
    known = ~np.isnan(by_row)
    labels = np.full(count, np.nan)
    labels[subjects[known]] = by_row[known]
    if (conflict := known & (labels[subjects] != by_row)).any():
        raise table.error(int(conflict.argmax()), column, "conflicts with another row", "Give a subject one label.")
    return labels


def _per_source(given: Mapping[str, str], sources: list[str], argument: str) -> dict[str, str]:
    # Nested JSON gives columns such as scores.goplus, which the caller knows as goplus.
    by_case = {name.lower().partition(".")[2]: name for name in sources} | {name.lower(): name for name in sources}
    for name in given:
        if name.lower() not in by_case:
            repair = f"The sources are {one_line(', '.join(sources), 300)}."
            raise InputError(argument, f"{quote(name)} is not a source in the table", repair)
    return {name if name in sources else by_case[name.lower()]: value for name, value in given.items()}
