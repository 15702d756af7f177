"""What was done, in words that a paper can use, from the study's actual settings."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

import numpy as np

from mlpfit.models.options import COVERAGE
from mlpfit.orchestration.answer import Fit
from mlpfit.orchestration.calibration import Calibration
from mlpfit.orchestration.comparison import SIGNIFICANCE, Comparison
from mlpfit.orchestration.options import Fitting
from mlpfit.orchestration.study import Study
from mlpfit.searchers.catalogue import STRATEGIES
from mlpfit.space import Space

SCALINGS = {
    "auto": "standardised, after an asinh transform of strongly skewed ones",
    "standard": "standardised",
    "range": "scaled to the range −1 to 1",
    "unit": "scaled to the range 0 to 1",
    "magnitude": "divided by their largest magnitude",
    "none": "left unscaled",
}


def of_fit(fit: Fit) -> list[str]:
    return [*of_study(fit.study), " ".join([*_search(fit), *_delivery(fit)])]


def of_study(study: Study) -> list[str]:
    return [" ".join([*_data(study), *_validation(study)]), " ".join(_training(study))]


def of_comparison(comparison: Comparison) -> list[str]:
    goal, surface = comparison.goal, comparison.surfaces[0]
    known = "that any run saw" if comparison.fit else "in the stored table of scores"
    budget = f"at most {goal.budget:,} topologies" if goal.budget else "the whole grid if need be"
    return [
        f"Each searcher ran with {counted(goal.seeds, 'seed')} over {_space(surface.space)}, "
        f"trying {budget}. A topology has one loss, which all runs share. A run has converged "
        f"once its best loss is within {100 * goal.tolerance:g}% of the best {known}. Its cost is "
        "the number of distinct topologies that it trained until then, and its moves are the "
        "batches in which it asked for them. A run that never gets there is a failure, and counts "
        "as slower than any success.",
        "The interval of a median comes from order statistics; with fewer than six runs it is "
        "their range, and covers less than 95%. Each pair of searchers is compared by a two-sided "
        "Mann-Whitney test of their costs, with Holm's correction for the number of pairs. A "
        f"difference is more than chance at p < {SIGNIFICANCE:g}. The test speaks of the "
        "searchers' luck on these losses, not of other data.",
    ]


def of_calibration(calibration: Calibration) -> list[str]:
    goal = calibration.goal
    return [
        f"The settings of {STRATEGIES[goal.searcher].label} were varied over an {goal.array} "
        f"orthogonal array. Each row ran with {counted(goal.repeats, 'seed')}, and each run "
        f"trained at most {goal.budget:,} from {_space(calibration.study.space)}. A row's response "
        "is the smaller-is-better signal-to-noise ratio, −10 log₁₀ of the mean square of its runs' "
        "best losses. The level with the highest mean ratio was chosen for each setting. In "
        "the analysis of variance, the weakest settings were pooled with the error until it had "
        "half the degrees of freedom. The chosen levels and the defaults then ran on "
        f"{counted(goal.seeds, 'fresh seed')}, and were compared by Wilcoxon's signed-rank test.",
        *of_study(calibration.study),
    ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _data(study: Study) -> Iterator[str]:
    table, split, splitting = study.table, study.split, study.settings.splitting
    yield (
        f"The table has {counted(len(table.inputs), 'row')}. The task was to predict "
        f"{' and '.join(table.targets)} from {counted(table.inputs.shape[1], 'input')}."
    )
    if not len(split.held):
        yield "No rows were set aside for a test."
    else:
        which = {"random": "chosen at random", "first": "the first", "last": "the last"}
        how = "the latest" if table.times is not None else which[splitting.test_split]
        yield (
            f"Before any training, {counted(len(split.held), 'row')} "
            f"({how if table.is_test is None else 'marked in the data'}) were set aside for the "
            f"test, leaving {len(split.train):,} for training."
        )
    splits = "every split" if table.is_test is None else "every validation split"
    if table.times is not None:
        yield f"In {splits}, the rows held out were later than those trained on."
    else:
        yield f"Rows with identical inputs stayed on one side of {splits}."
    if table.groups is not None:
        yield f"None of the {len(np.unique(table.groups)):,} groups was on both sides of one."
    if table.is_classification and table.times is None:
        yield "Random splits were stratified by class."


def _validation(study: Study) -> Iterator[str]:
    problem, splitting = study.problem, study.settings.splitting
    share = f"{100 * splitting.validation_size:g}%"
    how = {
        "kfold": f"in {splitting.folds}-fold cross-validation",
        "montecarlo": f"over {splitting.folds} Monte Carlo splits that each held out {share}",
        "holdout": f"on one hold-out of {share} of the training rows",
        "none": "on the rows that trained it, with no validation",
    }[splitting.validation]
    yield f"Each topology was scored by its {problem.loss_label} {how}."
    searched = len(np.unique(np.concatenate([rows for fold in problem.folds for rows in fold])))
    if searched < len(problem.inputs):
        yield f"The search used {searched:,} of the training rows."


def _training(study: Study) -> Iterator[str]:
    problem, training = study.problem, study.settings.training
    outputs = "softmax" if problem.has_classes else "linear"
    if training.lower or training.upper:
        ends = {"above": training.lower, "below": training.upper}
        limits = " and ".join(f"{side} {_listed(at)}" for side, at in ends.items() if at)
        outputs = f"bounded ({limits})"
    yield f"The networks are multilayer perceptrons with tanh units and {outputs} outputs."
    if training.log_target:
        yield "They were trained on the logarithm of the targets."
    if problem.start:
        yield "Inputs were coded as in the saved model that training started from."
    else:
        yield f"Numeric inputs were {SCALINGS[training.scaling]}."
        if not problem.inputs.select_dtypes("category").empty:
            yield "Categories were one-hot encoded."
        if problem.inputs.isna().any(axis=None):
            yield "Empty cells took the median or the commonest category."
        yield "All of this was fitted to each split's training rows alone."

    for trainer in dict.fromkeys(map(problem.trainer, sorted(study.used, key=str))):
        decay = "set from the data by MacKay's evidence rule" if trainer.adapts_decay else "off"
        if "decay" in study.space.axes:
            decay = "searched" if "decay" in study.space.free_axes else "fixed"
        cells = [cell for cell in study.used if problem.trainer(cell) == trainer]
        share = f" for {len(cells)} of the topologies" * (len(cells) < len(study.used))
        steps = counted(max(len(study.used[cell].curve) for cell in cells), "step")
        yield f"Training{share} used {trainer.label}, for up to {steps}, with weight decay {decay}."
    stops = {
        f"the weights changed by less than a share of {training.min_change:g}": training.min_change,
        f"the scaled training error fell below {training.min_error:g}": training.min_error,
        "the residuals looked like white noise": training.snrf_stop,
    }
    if used := [stop for stop, given in stops.items() if given]:
        yield f"It stopped early once {' or '.join(used)}."
    if training.restarts > 1 and not problem.start:
        yield f"Of {training.restarts} random starts, that with the lowest training error was kept."
    yield f"The work was done with mlpfit {version('mlpfit')} and the seed {study.seed}."


def _search(fit: Fit) -> Iterator[str]:
    goal, space = fit.study.settings.goal, fit.study.space
    if fit.study.problem.start:
        yield "There was no search: the saved model's networks were trained further."
    elif space.size == 1:
        yield f"There was no search: the topology {fit.best.candidate} was given."
    else:
        yield f"Of {_space(space)}, {len(fit.trials):,} were trained."
        if isinstance(goal, Fitting):
            settings = f" ({', '.join(goal.set)})" if goal.set else ""
            yield f"They were chosen by {STRATEGIES[goal.searcher].label}{settings}."


def _delivery(fit: Fit) -> Iterator[str]:
    problem, model = fit.study.problem, fit.model
    topologies = ", ".join(str(member.candidate) for member in fit.members)
    if problem.needs_refit:
        yield f"The networks of {topologies} were then trained further on all training rows."
    if len(model.networks) > 1:
        trim = f", without the {model.trim} lowest and {model.trim} highest" * bool(model.trim)
        yield f"The model is the mean answer of {len(model.networks)} networks{trim}."
    elif len(fit.committee.networks) > 1:
        yield f"The model is the {fit.best.candidate} network that agrees most with their average."
    if COVERAGE in model.margins:
        yield (
            f"Its {COVERAGE}% interval is conformal: the half-width is that quantile of the "
            f"absolute errors{' of the logarithm' * problem.training.log_target} in validation."
        )
    if baselines := [name for name in fit.test_scores if name not in fit.models]:
        yield (
            f"It was scored once on the test rows, beside scikit-learn's baselines "
            f"({', '.join(baselines)}), which had the same training rows and were not tuned."
        )


def _space(space: Space) -> str:
    def span(values: Sequence[float]) -> str:
        return _listed(values) if len(values) <= 4 else f"{values[0]:g} to {values[-1]:g}"

    axes = "; ".join(f"{axis} = {span(values)}" for axis, values in space.axes.items())
    return f"a grid of {space.size:,} topologies ({axes})"


def _listed(values: Sequence[float]) -> str:
    return ", ".join(f"{value:g}" for value in values)
