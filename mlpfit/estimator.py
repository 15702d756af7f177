"""scikit-learn estimators that run the same study as the command line."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from mlpfit.models.data.assembly import table_from_frames
from mlpfit.models.data.names import distinct_names, listing
from mlpfit.models.data.options import Dialect, Roles
from mlpfit.models.data.table import group_labels
from mlpfit.models.metrics import HIGHER_IS_BETTER
from mlpfit.models.options import COVERAGE
from mlpfit.options import require
from mlpfit.orchestration.options import Fitting, Grid, Running, Settings
from mlpfit.orchestration.records.result import Answer
from mlpfit.orchestration.session import carry_out, manifest_of, open_run, settings_of
from mlpfit.orchestration.studies.study import Study
from mlpfit.report import ensure_report, write_report
from mlpfit.report.progress import progress_bar


@dataclass(kw_only=True, repr=False, eq=False)
class _TopologySearch(BaseEstimator):
    """
    Parameters
    ----------
    searcher, budget, single
        The search strategy, the most topologies to train, and whether to deliver the smallest
        network that is as good instead of a committee.
    l1, l2
        The widths to try: a number, a sequence or a range such as "1:20" (the default; "0:20").
    random_state
        The seed for the splits, the initial weights and the search.
    n_jobs
        Train on Ray with this many workers, or -1 for all. By default, in this process.
    out
        A run folder to write, as `mlpfit fit` does: with the report, tracked in MLflow.
    verbose
        Whether to show a progress bar. By default one shows in a terminal or a notebook.
    options
        Other options of the search, splits, training or running, such as {"metric": "mae"}.
    """

    searcher: str = Fitting.searcher
    budget: int | None = Fitting.budget
    l1: int | str | Sequence[int] | None = None
    l2: int | str | Sequence[int] | None = None
    single: bool = Fitting.single
    random_state: int | None = Running.seed
    n_jobs: int | None = None
    out: str | None = None
    verbose: bool | None = None
    options: Mapping[str, Any] | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def report(self, folder: str | Path) -> Path:
        """Write the fit's report.html and its figures into the folder, and return the page."""
        check_is_fitted(self, "result_")
        return write_report(self.result_, Path(folder))[-1]

    def _fit(
        self,
        inputs: pd.DataFrame,
        targets: pd.DataFrame,
        groups: ArrayLike | None,
        weights: np.ndarray | None,
    ) -> Self:
        check_consistent_length(inputs, targets, groups)
        require(len(inputs) > 1, "A search needs more than 1 sample")
        labels = None if groups is None else group_labels(pd.DataFrame(groups))
        settings = self._settings()
        table = table_from_frames(
            inputs, targets, settings.roles.as_is, groups=labels, weights=weights
        )
        require(
            not np.isinf(table.inputs.select_dtypes("number")).any(axis=None), "X contains infinity"
        )
        study = Study.of(table, settings)
        for note in (*table.notes, *study.screening.choices()):
            warnings.warn(note, stacklevel=3)
        answer = self._run(study)
        fit = answer.result.fit
        assert fit and answer.model

        self.model_, self.result_ = answer.model, answer.result
        self.best_params_ = dict(fit.best)
        self.test_scores_, self.test_interval_ = fit.test, fit.test_interval
        self.other_scores_ = fit.other_scores
        self.suspect_rows_ = fit.suspect_rows
        self.notes_ = fit.notes
        # As everywhere in scikit-learn, a higher score is a better one.
        ceiling = study.problem.metric in HIGHER_IS_BETTER
        self.best_score_ = ceiling - fit.trial(fit.best).loss
        params = [dict(trial.candidate) for trial in fit.trials]
        scores = pd.Series([ceiling - trial.loss for trial in fit.trials])
        self.cv_results_ = {
            "params": params,
            **{f"param_{axis}": np.array([p[axis] for p in params]) for axis in params[0]},
            "mean_test_score": scores.to_numpy(),
            "standard_error": np.array([trial.standard_error for trial in fit.trials]),
            "rank_test_score": scores.rank(method="min", ascending=False).to_numpy(int),
        }
        return self

    def _settings(self) -> Settings:
        options = self.options or {}
        of_files = listing(options.keys() & (vars(Dialect()) | vars(Roles())).keys() - {"as_is"})
        require(not of_files, f"An estimator reads no file, so it cannot take {of_files}")
        jobs = self.n_jobs or (None if options.get("address") else 1)
        given = {
            "searcher": self.searcher,
            "budget": self.budget,
            "l1": self.l1,
            "l2": self.l2,
            "single": self.single,
            "seed": self.random_state,
            "jobs": None if jobs == -1 else jobs,
            "out": self.out and str(self.out),
            "test_split": None if "test_size" in options else "folds",  # all rows train
            **options,
        }
        chosen = {name: value for name, value in given.items() if value is not None}
        for axis in chosen.keys() & vars(Grid()):
            chosen[axis] = ",".join(map(str, np.atleast_1d(chosen[axis])))
        return settings_of("fit", chosen)[0]

    def _run(self, study: Study) -> Answer:
        with progress_bar(study, self.verbose) as watch:
            if not study.settings.running.out:
                is_tested = len(study.split.held) > 0
                return carry_out(replace(study, quick_baselines=not is_tested), watch=watch)
            with open_run(study.settings, manifest_of(study)) as folder:
                answer = folder.answer() or carry_out(study, folder, watch)
                ensure_report(answer.result, folder.path)
        return answer

    def _columns(self, X: Any, reset: bool) -> pd.DataFrame:
        """X under the names that it had in `fit`, kept apart as SHAP erases scikit-learn's."""
        if isinstance(X, pd.DataFrame):
            if not reset and set(X) >= set(self._names):
                X = X[self._names]
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            kind = object if not reset and self._has_text else np.float64
            cells = validate_data(self, X, reset=reset, dtype=kind, ensure_all_finite=False)
            X = pd.DataFrame(cells)
        require(X.size, "X is empty")
        if reset:
            unnamed = [f"x{at}" for at in range(X.shape[1])]
            self._names: list[str] = distinct_names(getattr(self, "feature_names_in_", unnamed))
            self._has_text: bool = not X.select_dtypes(exclude="number").empty
        return X.set_axis(self._names, axis=1)

    def _matched(self, X: ArrayLike) -> pd.DataFrame:
        check_is_fitted(self, "model_")
        rows = self.model_.match(self._columns(X, reset=False))
        require(not np.isinf(rows.select_dtypes("number")).any(axis=None), "X contains infinity")
        every = self.model_.warnings(rows)
        # A gap is no cause for a warning, nor is the distance that filling it may bring.
        gaps = r"input (?:[^;]* is empty and was filled(?:; |$))+(?:row is over .*)?"
        notes = [note for note in every[every != ""] if not re.fullmatch(gaps, note)]
        if notes:
            count = f"{len(notes):,} of {len(rows):,} rows are unlike the training rows"
            warnings.warn(f"{count}; in the first, {notes[0]}.", stacklevel=3)
        return rows


class TopologySearchRegressor(RegressorMixin, _TopologySearch):
    __doc__ = f"Finds and trains a small network for numeric targets.\n{_TopologySearch.__doc__}"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Rows with equal `groups` stay on one side of every split. Only weights' ratios matter."""
        require(y is not None, "fit requires y to be passed, but the target y is None")
        inputs = self._columns(X, reset=True)
        values = check_array(y, ensure_2d=False, dtype=float, input_name="y")
        self._target_shape = values.shape[1:]
        targets = pd.DataFrame(values)
        targets.columns = _target_names(y, targets.shape[1], self._names)
        return self._fit(inputs, targets, groups, _weights(sample_weight, len(targets)))

    def predict(self, X: ArrayLike) -> np.ndarray:
        rows = self._matched(X)
        return self.model_.values(rows).reshape(-1, *self._target_shape)

    def predict_interval(
        self, X: ArrayLike, coverage: float = COVERAGE / 100
    ) -> tuple[np.ndarray, np.ndarray]:
        """Conformal lower and upper bounds that cover 0.5, 0.8, 0.9, 0.95 or 0.99 of new rows."""
        rows = self._matched(X)
        lower, upper = self.model_.interval(rows, round(100 * coverage))
        return lower.reshape(-1, *self._target_shape), upper.reshape(-1, *self._target_shape)


@dataclass(kw_only=True, repr=False, eq=False)
class TopologySearchClassifier(ClassifierMixin, _TopologySearch):
    __doc__ = f"""Finds and trains a small network for classes.\n{_TopologySearch.__doc__}\
class_weight
        "balanced", or each class's weight, by which its rows' weights are multiplied.
    """

    class_weight: str | Mapping[Any, float] | None = None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Rows with equal `groups` stay on one side of every split. Only weights' ratios matter."""
        require(y is not None, "fit requires y to be passed, but the target y is None")
        inputs, labels = self._columns(X, reset=True), column_or_1d(y, warn=True)
        gaps = np.flatnonzero(pd.isna(labels)).tolist()
        require(not gaps, f"A label is missing (NaN) in y, in rows {gaps[:10]}: drop those rows")
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        require(len(self.classes_) > 1, "y has only one class")
        classes = pd.Categorical.from_codes(codes, self.classes_.astype(str))
        weights = _weights(sample_weight, len(labels))
        if self.class_weight is not None:
            by_class = compute_sample_weight(self.class_weight, labels)
            weights = _weights(by_class if weights is None else by_class * weights, len(labels))
        weighed = weights is None or len(set(codes[weights > 0])) > 1
        require(weighed, "Only one class has a weight above 0")
        [name] = _target_names(y, 1, self._names)
        self._fit(inputs, pd.DataFrame({name: classes}), groups, weights)
        require(self.model_.classes == list(classes.categories), "y lacks a saved model's class")
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        rows = self._matched(X)
        return self.model_.values(rows)

    def predict(self, X: ArrayLike) -> np.ndarray:
        chances = self.predict_proba(X)
        return self.classes_[self.model_.decide(chances.T)[0].astype(int)]


def _weights(given: ArrayLike | None, rows: int) -> np.ndarray | None:
    if given is None:
        return None
    weights = check_array(given, ensure_2d=False, dtype=float, input_name="sample_weight")
    require(weights.shape == (rows,), f"sample_weight needs one number for each of {rows} rows")
    require(weights.min() >= 0 < weights.max(), "No weight may be negative, and not all zero")
    return weights


def _target_names(y: ArrayLike, count: int, inputs: list[str]) -> list[str]:
    """The names of y's columns, or y, or y0, y1 and so on. One that an input has gains _target."""
    unnamed = [getattr(y, "name", None) or "y"] if count == 1 else [f"y{n}" for n in range(count)]
    names = map(str, y if isinstance(y, pd.DataFrame) else unnamed)
    return [f"{name}_target" if name in inputs else name for name in names]
