"""What a statement's calls do, going by their names: fit a model, shuffle rows, or write a file."""

from __future__ import annotations

import ast

from . import symbols
from .rewriting import called_name

# By the position of the labels among the arguments.
FITS = {
    "fit": 1, "partial_fit": 1, "polyfit": 1, "lstsq": 1, "linregress": 1, "Dataset": 1, "DMatrix": 1,
    "cross_val_predict": 2, "OLS": 0, "WLS": 0, "Logit": 0, "GLM": 0,
}  # fmt: skip
# Whether each shuffles when it is not told.
SPLITTERS = {"train_test_split": True, "ShuffleSplit": True, "KFold": False, "StratifiedKFold": False}
WRITERS = {
    "to_csv", "to_parquet", "to_pickle", "to_feather", "to_hdf", "to_json", "to_excel", "to_sql", "write_csv",
    "write_parquet", "write_ipc", "write_table", "sink_parquet", "sink_csv", "save", "savez", "savez_compressed",
    "savetxt", "dump", "save_model", "write_text", "write_bytes",
}  # fmt: skip


def fitted(node: ast.AST, scope: symbols.Scope, links: dict[int, int]) -> tuple[list[str], list[str]]:
    for call in (each for each in ast.walk(node) if isinstance(each, ast.Call) and called_name(each) in FITS):
        named = [each.value for each in call.keywords if each.arg in ("y", "label", "endog")]
        labels = named or call.args[FITS[called_name(call)] :][:1]
        if labels and len(call.args) + len(call.keywords) > 1:
            rest = [each for each in call.args if each is not labels[0]]
            features = {symbol for each in rest for symbol in symbols.reads(each, scope, links)}
            return sorted(symbols.reads(labels[0], scope, links)), sorted(features)
    return [], []


def shuffles(node: ast.AST) -> bool:
    for call in (each for each in ast.walk(node) if isinstance(each, ast.Call) and called_name(each) in SPLITTERS):
        told = [getattr(each.value, "value", True) for each in call.keywords if each.arg == "shuffle"]
        if told[0] if told else SPLITTERS[called_name(call)]:
            return True
    return False


def is_a_write(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    modes = [
        each.value for each in (*node.args, *(each.value for each in node.keywords)) if isinstance(each, ast.Constant)
    ]
    return called_name(node) in WRITERS or (called_name(node) == "open" and bool({"w", "wb", "wt"} & set(modes)))
