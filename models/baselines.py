"""What a network has to beat, trained on the same rows."""

import numpy as np

from mlpfit.models.columns import encode
from mlpfit.models.metrics import truth_of
from mlpfit.models.problem import Problem


def baseline_predictions(problem: Problem, test_inputs: np.ndarray) -> dict[str, np.ndarray]:
    """Each baseline's predictions or class probabilities [row, output] for encoded inputs."""
    from sklearn import dummy, ensemble, linear_model, multioutput, pipeline, preprocessing

    inputs, truth = encode(problem.coding.inputs, problem.inputs), truth_of(problem.targets)
    if not problem.has_classes:
        trees = ensemble.HistGradientBoostingRegressor(random_state=problem.seed)
        regressors = {
            "mean": dummy.DummyRegressor(),
            "linear": linear_model.LinearRegression(),
            "boosted trees": multioutput.MultiOutputRegressor(trees),
        }
        return {
            name: regressor.fit(inputs, truth).predict(test_inputs).reshape(len(test_inputs), -1)
            for name, regressor in regressors.items()
        }
    classifiers = {
        "class shares": dummy.DummyClassifier(),
        "linear": pipeline.make_pipeline(
            preprocessing.StandardScaler(), linear_model.LogisticRegression(max_iter=1000)
        ),
        "boosted trees": ensemble.HistGradientBoostingClassifier(
            early_stopping=False, random_state=problem.seed
        ),
    }
    # A class may be missing from the training rows, and so from a classifier's columns.
    columns = np.eye(len(problem.coding.classes))[np.unique(truth)]
    return {
        name: classifier.fit(inputs, truth).predict_proba(test_inputs) @ columns
        for name, classifier in classifiers.items()
    }
