"""Estimators: scikit-learn, statsmodels, gradient boosting, keras, and anything else with `fit`."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field, replace

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.facts import Fit
from holdwater.servers.code.analyser.domain.flow import (
    align,
    as_data,
    column,
    combine,
    depend,
    is_series,
    map_columns,
    text,
)
from holdwater.servers.code.analyser.domain.handles import Model
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.linear import ONE
from holdwater.servers.code.analyser.domain.run import Call, Run
from holdwater.servers.code.analyser.domain.timing import Cause, Reads, Rows, Site, are_apart, merge
from holdwater.servers.code.analyser.domain.values import (
    NONE,
    UNKNOWN,
    Const,
    Data,
    Frame,
    Handle,
    Instance,
    Map,
    Seq,
    Slice,
    Trait,
    Value,
    Via,
)
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.libraries.python import as_table
from holdwater.servers.code.analyser.libraries.registry import (
    METHODS,
    function,
    handle,
    handle_attribute,
    package,
    short_name,
)
from holdwater.servers.code.analyser.libraries.saving import save, saved_as
from holdwater.servers.code.analyser.libraries.solvers import learned_by, network_state
from holdwater.servers.code.analyser.libraries.unknown import unlisted
from holdwater.servers.code.analyser.operations import learning, motion
from holdwater.servers.code.analyser.operations.selecting import rows_by
from holdwater.shared.i18n import say

STATELESS = word_set(
    """Normalizer FunctionTransformer PolynomialFeatures Binarizer OneHotEncoder LabelEncoder OrdinalEncoder
    LabelBinarizer RBFSampler GaussianRandomProjection"""
)
ROW_BY_ROW = word_set(
    "validate_data column_or_1d as_float_array binarize label_binarize add_dummy_feature _safe_indexing"
)
FITTING = frozenset(("fit", "fit_transform", "fit_predict", "partial_fit", "fit_resample", "fit_regularized", "em"))
PREDICTING = word_set(
    """predict predict_proba decision_function predict_log_proba staged_predict staged_predict_proba score_samples
    __call__ get_prediction predict_on_batch decode"""
)
SMOOTHED = re.compile(r"smooth")
IN_SAMPLE = word_set(
    """resid fittedvalues conditional_volatility labels_ std_resid filtered_marginal_probabilities filtered_state
    embedding_ level trend states"""
)
METRICS = re.compile(r".*(_score|_error|_loss|_report|_matrix)")
MODEL_PACKAGES = (
    "sklearn xgboost lightgbm catboost imblearn keras prophet pmdarima category_encoders umap ngboost pypfopt"
)


def estimator(call: Call) -> Model:
    """A model that is not fitted yet. statsmodels and arch take the data here."""
    tuned = tuple(read for data in call.operands() if data.rows is None for read in data.reads if read.cause)
    for value in (*call.args, *call.kwargs.values()):
        for part in value.items if isinstance(value, Seq) else (value,):
            tuned += part.chosen if isinstance(part, Model) else ()
    made = Model(short_name(call), call.kwargs, call.args, chosen=tuned)
    if not call.name.startswith(tuple(MODEL_PACKAGES.split())):
        made.given = (call.arg(1, "exog", "X", "data"), call.arg(0, "endog", "y"))
    return made


@package(MODEL_PACKAGES)
def _construct(call: Call) -> Value:
    name = short_name(call)
    if METRICS.fullmatch(name):
        return metric(call, [as_data(as_table(call, value)) for value in call.args[:2]])
    if name in ("load_model", "Booster") and (saved := saved_as(call, call.arg(0, "model_file"))) is not None:
        return saved
    if name[:1].isupper() or name.startswith(("make_", "load_model", "auto_arima")):
        return estimator(call)
    if name in ("scale", "minmax_scale", "robust_scale", "maxabs_scale", "quantile_transform", "power_transform"):
        return METHODS["scale"](as_table(call, call.arg(0)), call.like(name, []))
    if name in (
        "mutual_info_classif",
        "mutual_info_regression",
        "f_classif",
        "f_regression",
        "chi2",
    ) or call.name.startswith("pypfopt"):
        return motion.reduce(call.run, combine(call.operands()), name, call.site, Hazard.FIT).flagged(Trait.WIDE)
    is_row_by_row = name in ROW_BY_ROW or name.startswith(("check_", "plot_")) or call.name.startswith("keras")
    if is_row_by_row or (name == "normalize" and call.option(None, "axis", 1) == 1):
        return combine(call.operands())
    return unlisted(call)


@function("sklearn", "clone")
def _clone(call: Call) -> Value:
    model = call.arg(0) or UNKNOWN
    return replace(model) if isinstance(model, Model) else model


def metric(call: Call, parts: list[Data]) -> Data:
    both = combine(parts)
    return motion.reduce(call.run, both, "score", call.site).flagged(
        motion.scored(call.run, call.site) | Trait.MODELLED
    )


def as_estimator(owner: Data | Frame | Instance, call: Call) -> Model | None:
    """An unknown object that is used the way an estimator is."""
    if call.name not in FITTING and call.name not in (
        "predict",
        "predict_proba",
        "transform",
        "inverse_transform",
        "score",
    ):
        return None
    if isinstance(owner, Instance):
        key: object = owner
    elif is_series(data := as_data(owner)) or (call.name == "transform" and not isinstance(call.arg(0), Data | Frame)):
        return None
    else:
        key = data.name or owner
    return call.run.models.setdefault(key, Model("", guessed="scal" not in str(key).lower()))


def _stopped_on(model: Model, call: Call) -> Reads:
    """Rows that training watched in order to stop."""
    watched = call.arg(None, "eval_set", "validation_data", "valid_sets", "evals")
    settings = {**model.settings, **call.kwargs}
    callbacks = settings.get("callbacks")
    stoppers = [item.name if isinstance(item, Model) else "?" for item in getattr(callbacks, "items", ())]
    stops = any("stop" in name for name in settings) or any(
        re.search("Stop|stop|Checkpoint|Plateau", n) for n in stoppers
    )
    if watched is None or not (stops or "CatBoost" in model.name):
        return ()
    cause = call.cause(Hazard.TUNING, say("Training is stopped by its score on rows that the model is then judged on"))
    pairs = watched.items if isinstance(watched, Seq) else (watched,)
    blocks = [as_data(pair) for pair in pairs]
    cause = cause._replace(tuned_on=tuple(data.rows.halves for data in blocks if data.rows))
    return merge(*(motion.summarise(call.run, data.but(reads=_own_row(data)), cause) for data in blocks))


def _own_row(data: Data) -> Reads:
    return tuple(read for read in data.reads if read.per_row and not read.leads)


@function("lightgbm keras xgboost", "early_stopping log_evaluation")
def _callback(call: Call) -> Value:
    return Model(short_name(call))


def _grid_size(grid: Value | None) -> int:
    if isinstance(grid, Seq):
        return sum(_grid_size(item) for item in grid.items)
    if not isinstance(grid, Map):
        return 0
    return math.prod(len(v.items) if v.exact else v.count or 1 for v in grid.entries.values() if isinstance(v, Seq))


def fit(model: Model, inputs: Value | None, labels: Value | None, call: Call) -> None:
    run, name = call.run, model.name
    if name in STATELESS:
        return
    parts = [as_data(as_table(call, value)) for value in (inputs, labels)]
    if parts[0].flags & Trait.TRANSPOSED and re.search("Scaler|Imputer|QuantileTransformer|PowerTransformer", name):
        run.change(model, learned=())  # Each column is one date, and these learn column by column.
        return
    features, target = align([part.flagged(Trait.ARRAY) for part in parts])[0]
    supervised = bool(features.reads and target.reads)
    if supervised and not re.search("Scaler|PCA|Imputer", name):
        learning.note_fit(run, Fit(features, target, call.site))
    what = name or (say("A transformer") if "transform" in call.name else say("A model"))
    cause = call.cause(
        Hazard.FIT,
        say("{what} is fitted on rows that it is then traded or scored on", what=what),
        tag=None if supervised else Tag.TRANSFORMER,
    )
    if model.guessed and not supervised:  # An unknown transformer may work across each row.
        cause = cause._replace(weak=True)
    if "SearchCV" in name:
        cause = call.cause(Hazard.TUNING, say("Settings are tuned on rows that the model is then judged on"))
        cause = cause._replace(tuned_on=(features.rows.halves,) if features.rows else ())
        iterations = model.settings.get("n_iter")
        grid = model.settings.get("param_grid") or next(iter(model.parts[1:]), None)
        run.note_sweep(call.site, iterations.value if isinstance(iterations, Const) else _grid_size(grid) or 1)
    weights = call.data(None, "sample_weight")
    reads = merge(
        *(
            motion.learned(run, data, cause)
            for data in (features.but(rows=parts[0].rows), target.but(rows=features.rows or target.rows), weights)
        )
    )
    reads = merge(reads, _stopped_on(model, call), model.learned if call.name == "partial_fit" else ())
    run.change(model, learned=reads, trained=Fit(features, target, call.site))


def _applied(model: Model, data: Data) -> Data:
    known = Data(merge(model.learned, model.chosen))
    return combine([data, known]).flagged(Trait.ARRAY, Trait.OPAQUE)


def _on_this_data(model: Model, run: Run) -> Model:
    """A saved model that was trained on other data says nothing about the dates of this."""
    if model.sources is None or model.sources & run.sources:
        return model
    return replace(model, learned=(), chosen=(), trained=None)


def _on_these_rows(model: Model, rows: Rows | None) -> Model:
    """Tuning on one side of a shuffled split has not seen the other. The shuffle is a fault of its own."""
    if rows is None or not rows.halves:
        return model
    learned = tuple(
        read
        for read in model.learned
        if not (read.cause and read.cause.tuned_on and all(are_apart(rows.halves, on) for on in read.cause.tuned_on))
    )
    return replace(model, learned=learned)


def transform(model: Model, value: Value | None, call: Call) -> Value:
    model, table = _on_this_data(model, call.run), as_table(call, value)
    if table.rows is not None and wording.is_test(table.rows.origin):
        learning.note_split(call.run, _applied(model, as_data(table)), table.rows, call.site, explicit=True)
    if re.search("Scaler|Imputer|Transformer", model.name) and isinstance(table, Frame) and table.cols:
        scaled = map_columns(table, lambda data: _applied(model, data))
        return Frame(scaled.cols, scaled.rest, scaled.rows, Trait.ARRAY) if isinstance(scaled, Frame) else scaled
    return _applied(model, as_data(table))


def predict(model: Model, value: Value | None, call: Call) -> Data:
    model = _on_this_data(model, call.run)
    trained = model.trained
    data = as_data(as_table(call, value))
    if data.rows is None and not data.reads and trained is not None and model.given:
        rows = trained.label.rows
        in_sample = call.name == "predict" and not call.args and not call.kwargs
        data = Data(rows=rows if in_sample else None)
    if data.rows is not None and data.rows.lo.in_loop and data.rows.length == ONE:  # one bar, cut out as a table
        data = motion.at_row(call.run, data, data.rows.lo)
    if "HMM" in model.name:
        data = motion.whole(
            data,
            call.cause(Hazard.TWO_SIDED, say("Hidden states are decoded from the whole sequence, later rows included")),
        )
    for decision in data.decisions:
        decision.consumed = decision.decided = True
    model = _on_these_rows(model, data.rows)
    result = _applied(model, data).but(decisions=()).flagged(Trait.SIGNAL | Trait.MODELLED, Trait.WIDE)
    result = result.flagged(Trait.SWEPT if call.run.variants != 1 else Trait.NONE)
    learning.note_forecast(call.run, result, data, trained, model.name, call.site)
    return result


@handle(Model)
def _model_method(model: Model, call: Call) -> Value:
    name, first = call.name, call.arg(0, "X", "x", "data")
    if name in FITTING:
        inputs, labels = first, call.arg(1, "y")
        if first is None and model.given:
            inputs, labels = _given(model, call)
            model = replace(model)
        fit(model, inputs, labels, call)
        if name == "fit_resample":
            return Seq.of(_resampled(model, value, call) for value in call.args[:2])
        return (
            transform(model, first, call)
            if name == "fit_transform"
            else predict(model, first, call)
            if name == "fit_predict"
            else model
        )
    if name in ("transform", "inverse_transform") or (name == "filter" and is_series(as_data(first))):
        return transform(model, first, call)
    if name == "__call__" and "Loss" in model.name:
        return metric(call, call.operands())
    if name == "__call__" and model.trained is None:  # a layer
        return (
            combine([*call.operands(), learned_by(model, call.run)])
            if any(is_series(data) for data in call.operands())
            else model
        )
    if name in PREDICTING:
        return model if isinstance(first, Model) else predict(model, first, call)
    if name in ("score", "evaluate"):
        return metric(call, [predict(model, first, call), call.data(1, "y")])
    if name in ("smooth", "filter") and model.given and not is_series(call.data(0)):
        given = as_data(model.given[1])  # A state-space model, run with fixed parameters.
        return replace(model, trained=Fit(given, given, call.site))
    if name == "smooth":
        return motion.whole(
            call.data(0),
            call.cause(Hazard.TWO_SIDED, say("A Kalman smoother runs backwards from the end of the sample")),
        )
    if (state := network_state(call)) is not None:
        return state
    if name in ("save", "save_model"):
        save(call.run, first, model)
        return NONE
    if name == "load_model" and isinstance(saved := saved_as(call, first), Model):
        call.run.change(model, **vars(saved))
        return NONE
    if name in ("set_params", "add", "compile", "to", "train", "eval", "set_output", "append", "apply", "__getitem__"):
        return model
    return _applied(model, combine(call.operands())).flagged(Trait.NONE if call.args else Trait.WIDE, Trait.ARRAY)


def _given(model: Model, call: Call) -> tuple[Value | None, Value | None]:
    inputs, labels = model.given or (None, None)
    if text(labels) and isinstance(inputs, Frame):  # a formula
        left, _, right = text(labels).partition("~")
        terms = [column(inputs, name) for name in re.findall(r"[A-Za-z_]\w*(?!\w*\()", right)]
        return combine(terms), column(inputs, left.strip())
    last = call.arg(None, "last_obs")
    if last is not None and isinstance(labels, Data | Frame):
        labels = rows_by(call.run, labels, Slice(None, last), call.site, Via.POSITION)
    return inputs, labels


def _resampled(model: Model, value: Value, call: Call) -> Value:
    cause = call.cause(
        Hazard.SPLIT,
        say("Rows are resampled before the split, so copies of test rows are trained on"),
        tag=Tag.TRANSFORMER,
    )
    table = as_table(call, value)
    return depend(table, motion.summarise(call.run, as_data(table), cause))


@handle_attribute(Model)
def _model_attribute(run: Run, model: Model, name: str, site: Site) -> Value | None:
    if name in ("best_estimator_", "named_steps", "steps", "model"):
        return model
    if name in FITTING or name in PREDICTING or name == "transform":
        return None
    trained = model.trained
    known = _applied(model, UNKNOWN).flagged(Trait.WIDE, Trait.ARRAY)
    if trained is None or not (name in IN_SAMPLE or SMOOTHED.match(name)):
        return known
    given = as_data(model.given[1]) if model.given else trained.features
    data = combine([given, trained.features, known]).unflagged(Trait.ARRAY)
    return (
        motion.whole(data, Cause(Hazard.TWO_SIDED, site, say("Smoothed states use later rows")))
        if SMOOTHED.match(name)
        else data
    )


@dataclass(eq=False)
class Dataset(Handle):
    data: Value = field()
    labels: Value | None


@function("xgboost lightgbm catboost torch", "DMatrix Dataset Pool TensorDataset QuantileDMatrix")
def _dataset(call: Call) -> Value:
    return Dataset(call.arg(0, "data") or UNKNOWN, call.arg(1, "label"))


@function("xgboost lightgbm", "train")
def _train(call: Call) -> Value:
    params, dataset = call.arg(0, "params"), call.arg(1, "dtrain", "train_set")
    settings = {str(key): value for key, value in params.entries.items()} if isinstance(params, Map) else {}
    model = Model(say("A boosted model"), settings)
    if isinstance(dataset, Dataset):
        fit(model, dataset.data, dataset.labels, call)
    return model
