"""What a network has to beat, trained on the same rows."""

from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from mlpfit.models.fitted.codings import encode
from mlpfit.models.metrics import truth_of
from mlpfit.models.training.problem import Problem


def baseline_predictions(problem: Problem, test_inputs: np.ndarray) -> dict[str, np.ndarray]:
    """Each baseline's predictions or class probabilities [row, output] for encoded inputs."""
    inputs, truth = encode(problem.coding.inputs, problem.inputs), truth_of(problem.targets)
    baselines, predictions = _baselines(problem), {}
    weights = problem.weights_of(np.arange(len(truth)))
    inputs, truth, weights = (values[weights > 0] for values in (inputs, truth, weights))
    with threadpool_limits(1):  # on a busy machine, the trees' threads would wait on each other
        for name, baseline in baselines.items():
            key = (
                "logisticregression__sample_weight"
                if hasattr(baseline, "steps")
                else "sample_weight"
            )
            baseline.fit(inputs, truth, **{key: None if problem.weights is None else weights})
            if problem.has_classes:
                # A class may be missing from the training rows, and so from the baseline.
                columns = np.eye(len(problem.coding.classes))[baseline.classes_]
                predictions[name] = baseline.predict_proba(test_inputs) @ columns
            else:
                predictions[name] = baseline.predict(test_inputs).reshape(len(test_inputs), -1)
    return predictions


def _baselines(problem: Problem) -> dict[str, Any]:
    from sklearn import compose, dummy, ensemble, linear_model, multioutput, pipeline, preprocessing

    if problem.has_classes:
        logistic = linear_model.LogisticRegression(max_iter=1000)
        return {
            "class shares": dummy.DummyClassifier(),
            "linear": pipeline.make_pipeline(preprocessing.StandardScaler(), logistic),
            "boosted trees": ensemble.HistGradientBoostingClassifier(
                early_stopping=False, random_state=problem.seed
            ),
        }
    trees = compose.TransformedTargetRegressor(  # their stopping rule assumes a spread near 1
        ensemble.HistGradientBoostingRegressor(random_state=problem.seed),
        transformer=preprocessing.StandardScaler(),
        check_inverse=False,
    )
    return {
        "mean": dummy.DummyRegressor(),
        "linear": linear_model.LinearRegression(),
        "boosted trees": multioutput.MultiOutputRegressor(trees),
    }
