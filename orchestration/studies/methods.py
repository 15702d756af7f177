"""What was done, in words that a paper can use, from the study's actual settings."""

from collections.abc import Iterator, Sequence

import numpy as np

import mlpfit
from mlpfit.models.data.table import Table
from mlpfit.models.options import COVERAGE
from mlpfit.models.training.baselines import DESCRIPTIONS
from mlpfit.models.training.problem import Trial
from mlpfit.models.training.recipes import RECIPES
from mlpfit.orchestration.options import Calibrating, Comparing, Fitting
from mlpfit.orchestration.studies.conclusion import Conclusion
from mlpfit.orchestration.studies.convergence import SIGNIFICANCE
from mlpfit.orchestration.studies.scoring import Scored
from mlpfit.orchestration.studies.study import Study
from mlpfit.searchers.catalogue import STRATEGIES
from mlpfit.space import Space

Sections = dict[str, list[str]]  # paragraphs, by their heading
SCALINGS = {
    "auto": "standardised, after an asinh transform of strongly skewed ones",
    "standard": "standardised",
    "range": "scaled to the range −1 to 1",
    "unit": "scaled to the range 0 to 1",
    "magnitude": "divided by their largest magnitude",
    "none": "left unscaled",
}


def of_fit(fit: Conclusion) -> Sections:
    paragraphs = [*_study(fit.study, fit.tried), " ".join([*_search(fit), *_delivery(fit)])]
    paragraphs += [" ".join(_scoring(fit.scored))] if fit.scored else []
    return {"Methods": paragraphs, "The data": _table(fit.study.table)}


def of_comparison(task: Comparing, grid: Space | None) -> Sections:
    """`grid` is the space, if it is one of topologies."""
    one, many = ("topology", "topologies") if grid else ("configuration", "configurations")
    known = "in the stored table of scores" if task.replay else "that any run saw"
    near = f"within {100 * task.tolerance:g}% of the best {known}"
    budget = f"at most {task.budget:,} {many}" if task.budget else "the whole grid if need be"
    paragraphs = [
        f"Each searcher ran with {_counted(task.seeds, 'seed')} over "
        f"{_space(grid) if grid else 'the given space'}, trying {budget}. A {one} has one loss, "
        "which all runs share. A run has converged once its best loss is "
        f"{near if task.goal is None else f'{task.goal:g} or less'}. Its cost is the number of "
        f"distinct {many} that it tried until then, and its moves are the batches in which it "
        "asked for them. A run that never gets there is a failure, and counts as slower than any "
        "success or any failure that came closer.",
        "The interval of a median comes from order statistics; with fewer than six runs it is "
        "their range, and covers less than 95%. Each pair of searchers is compared by a two-sided "
        "Mann-Whitney test of their costs, with Holm's correction for the number of pairs. A "
        f"difference is more than chance at p < {SIGNIFICANCE:g}. The test speaks of the "
        "searchers' luck on these losses, not of other data.",
    ]
    return {"How they were compared": paragraphs}


def of_calibration(study: Study, task: Calibrating, tried: list[Trial]) -> Sections:
    paragraphs = [
        f"The settings of {STRATEGIES[task.searcher].label} were varied over an {task.array} "
        f"orthogonal array. Each row ran with {_counted(task.repeats, 'seed')}, and each run "
        f"trained at most {task.budget:,} from {_space(study.space)}. A row's response "
        "is the smaller-is-better signal-to-noise ratio, −10 log₁₀ of the mean square of its runs' "
        "best losses. The level with the highest mean ratio was chosen for each setting. In "
        "the analysis of variance, the weakest settings were pooled with the error until it had "
        "half the degrees of freedom. The chosen levels and the defaults then ran on "
        f"{_counted(task.seeds, 'fresh seed')}, and were compared by Wilcoxon's signed-rank test.",
        *_study(study, tried),
    ]
    return {"Methods": paragraphs, "The data": _table(study.table)}


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _table(table: Table) -> list[str]:
    left_out = [f"{name} was left out: {reason}." for name, reason in table.left_out.items()]
    return [f"Inputs: {', '.join(table.inputs)}.", " ".join([*table.notes, *left_out])]


def _study(study: Study, tried: list[Trial]) -> list[str]:
    return [" ".join([*_data(study), *_validation(study)]), " ".join(_training(study, tried))]


def _data(study: Study) -> Iterator[str]:
    table, split, splitting = study.table, study.split, study.settings.splitting
    yield (
        f"The table has {_counted(len(table.inputs), 'row')}. The task was to predict "
        f"{' and '.join(table.targets)} from {_counted(table.inputs.shape[1], 'input')}."
    )
    if suspects := len(np.concatenate(study.screening.suspects)):
        yield (
            f"Of these, {suspects:,} were left out: by the leave-one-out residuals of a robust "
            "Gaussian process on the training rows, their targets were likely mistyped."
        )
    if study.is_scored_by_folds:
        yield "No rows were set aside, as cross-validation scored the model."
    elif not len(split.held):
        yield "No rows were set aside for a test."
    else:
        which = {"random": "chosen at random", "first": "the first", "last": "the last"}
        how = "the latest" if table.times is not None else which[splitting.test_split]
        yield (
            f"Before any training, {_counted(len(split.held), 'row')} "
            f"({how if table.is_test is None else 'marked in the data'}) were set aside for the "
            f"test, leaving {len(split.train):,} for training."
        )
    splits = "every split" if table.is_test is None else "every validation split"
    if table.times is not None:
        yield f"In {splits}, the rows held out were later than those trained on."
    elif table.replicates is not None:
        yield f"The replicates of each large setting were spread over both sides of {splits}."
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
        "kfold": f"in {len(problem.folds)}-fold cross-validation",
        "montecarlo": f"over {splitting.folds} Monte Carlo splits that each held out {share}",
        "holdout": f"on one hold-out of {share} of the training rows",
        "none": "on the rows that trained it, with no validation",
    }[splitting.validation]
    yield f"Each topology was scored by its {problem.loss_label} {how}."
    searched = len(np.unique(np.concatenate([rows for fold in problem.folds for rows in fold])))
    if searched < len(problem.inputs):
        yield f"The search used {searched:,} of the training rows."


def _training(study: Study, tried: list[Trial]) -> Iterator[str]:
    problem, training = study.problem, study.settings.training
    outputs = "softmax" if problem.has_classes else "linear"
    if np.isfinite(training.lower + training.upper).any():
        ends = {"above": training.lower, "below": training.upper}
        limits = " and ".join(f"{side} {_listed(at)}" for side, at in ends.items() if at)
        outputs = f"bounded ({limits})"
    yield f"The networks are multilayer perceptrons with tanh units and {outputs} outputs."
    targets = problem.coding.numeric_targets
    if logged := [target.name for target in targets if target.log]:
        yield f"They were trained on the logarithm of {' and '.join(logged)}."
    if floored := [target.name for target in targets if target.floor == 0]:
        yield f"Negative predictions of {' and '.join(floored)} were set to 0."
    yield f"Numeric inputs were {SCALINGS[training.scaling]}."
    if not problem.inputs.select_dtypes("category").empty:
        yield "Categories were one-hot encoded."
    if problem.inputs.isna().any(axis=None):
        yield "Empty cells took the median or the commonest category."
    yield "All of this was fitted to each split's training rows alone."

    for trainer in dict.fromkeys(problem.trainer(trial.job) for trial in tried):
        decay = "set from the data by MacKay's evidence rule" if trainer.adapts_decay else "off"
        if "decay" in study.space.axes:
            decay = "searched" if "decay" in study.space.free_axes else "fixed"
        own = [trial for trial in tried if problem.trainer(trial.job) == trainer]
        share = f" for {len(own)} of the topologies" if len(own) < len(tried) else ""
        steps = _counted(max(len(trial.curve) for trial in own), "step")
        yield f"Training{share} used {trainer.label}, for up to {steps}, with weight decay {decay}."
    stops = {
        f"the weights changed by less than a share of {training.min_change:g}": training.min_change,
        f"the scaled training error fell below {training.min_error:g}": training.min_error,
        "the residuals looked like white noise": training.snrf_stop,
    }
    if used := [stop for stop, given in stops.items() if given]:
        yield f"It stopped early once {' or '.join(used)}."
    if training.restarts > 1:
        yield f"Of {training.restarts} random starts, that with the lowest training error was kept."
    yield f"The work was done with mlpfit {mlpfit.__version__} and the seed {study.seed}."


def _search(fit: Conclusion) -> Iterator[str]:
    task, space = fit.study.settings.task, fit.study.space
    if fit.study.start:
        yield "There was no search: the saved model's topologies were fitted again."
    elif space.size == 1:
        yield f"There was no search: the topology {fit.best.candidate} was given."
    else:
        yield f"Of {_space(space)}, {len(fit.tried):,} were trained."
        if isinstance(task, Fitting):
            settings = f" ({', '.join(task.set)})" if task.set else ""
            yield f"They were chosen by {STRATEGIES[task.searcher].label}{settings}."


def _delivery(fit: Conclusion) -> Iterator[str]:
    problem, model = fit.study.problem, fit.model
    if len(model.networks) > 1:
        members = "; ".join(
            f"{member.candidate} with {RECIPES[member.recipe].label}, {share:.0%}"
            for member, share in zip(fit.committee.members, model.shares, strict=True)
        )
        mean = "trimmed mean" if model.trim else "mean"
        yield (
            f"The model has {len(model.networks)} networks. Each member gives the {mean} of its "
            f"own, and has a share chosen greedily in validation: {members}."
        )
    elif len(fit.committee.model.networks) > 1:
        yield (
            f"The model has the sizes {fit.committee.ties[0].candidate}, the smallest that are as "
            "good as the best. Of such networks, it is the one that agrees most with the committee."
        )
    if problem.needs_refit:
        yield "The networks of the folds were trained further on all training rows."
    if COVERAGE in model.margins:
        yield (
            f"Each row has its own {COVERAGE}% interval: a model of the errors' size on either "
            "side was fitted in validation, and scaled by the conformal quantile."
        )


def _scoring(scored: Scored) -> Iterator[str]:
    if scored.is_test:
        yield "The model was scored once, on the test rows."
    else:
        yield (
            "Each fold's rows were scored by networks that had not been trained on them, and that "
            "were chosen by the other folds' errors."
        )
    described = "; ".join(f"{name}, {DESCRIPTIONS[name]}" for name in scored.baselines)
    yield f"The baselines had the same rows and were not tuned: {described}."
    yield (
        "A score's 90% interval comes from a jackknife over the scored rows, widened for rare "
        "large errors. Models and topologies were compared by their paired errors on the same rows."
    )


def _space(space: Space) -> str:
    def span(values: Sequence[float]) -> str:
        return _listed(values) if len(values) <= 4 else f"{values[0]:g} to {values[-1]:g}"

    axes = "; ".join(f"{axis} = {span(values)}" for axis, values in space.axes.items())
    return f"a grid of {space.size:,} topologies ({axes})"


def _listed(values: Sequence[float]) -> str:
    return ", ".join(f"{value:g}" for value in values)
