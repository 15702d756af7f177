"""The usual way: Optuna's TPE over scikit-learn's MLPRegressor, five folds, on all cores.

python benchmarks/peer.py FILE [--iterations 1000] [--ray]

FILE has the inputs, then the target, then a 0/1 column `test`. Prints the test RMSE as JSON.
"""

import argparse
import json
import os
from pathlib import Path

import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

TRIALS = 40
FOLDS = KFold(5, shuffle=True, random_state=0)


def network(l1, l2, iterations):
    sizes = (l1, l2) if l2 else (l1,)
    mlp = MLPRegressor(
        hidden_layer_sizes=sizes,
        activation="tanh",
        solver="lbfgs",
        alpha=0.1,
        max_iter=iterations,
        random_state=0,
    )
    scaled = make_pipeline(StandardScaler(), mlp)
    return TransformedTargetRegressor(scaled, transformer=StandardScaler())


def rmse(model, X, y, jobs):
    scoring = "neg_root_mean_squared_error"
    return -cross_val_score(model, X, y, cv=FOLDS, scoring=scoring, n_jobs=jobs).mean()


def with_optuna(loss, seed=0, **log_ranges):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))

    def objective(trial):
        more = {
            name: trial.suggest_float(name, *ends, log=True) for name, ends in log_ranges.items()
        }
        return loss(trial.suggest_int("l1", 1, 20), trial.suggest_int("l2", 0, 20), **more)

    study.optimize(objective, TRIALS)
    return study.best_params


def with_ray_and_mlflow(loss):
    from mlpfit.orchestration.execution.ray_session import ray_session
    from mlpfit.orchestration.tracking.store import SETTINGS, Store

    os.environ.update(SETTINGS)  # no telemetry
    store = Store()
    with ray_session():  # the same quiet start as ours, which only helps the peer
        from ray import tune
        from ray.air.integrations.mlflow import MLflowLoggerCallback
        from ray.tune.search.optuna import OptunaSearch

        Path("mlruns").mkdir(exist_ok=True)
        tracking = MLflowLoggerCallback(store.uri, experiment_name="peer")
        tuner = tune.Tuner(
            lambda config: {"loss": loss(**config)},
            param_space={"l1": tune.randint(1, 21), "l2": tune.randint(0, 21)},
            tune_config=tune.TuneConfig(
                metric="loss",
                mode="min",
                search_alg=OptunaSearch(seed=0),
                num_samples=TRIALS,
                max_concurrent_trials=os.cpu_count(),
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                storage_path=str(Path.cwd()), verbose=0, callbacks=[tracking]
            ),
        )
        return tuner.fit().get_best_result().config


def main():
    os.environ["PYTHONWARNINGS"] = "ignore"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--iterations", type=int, default=1000)
    parser.add_argument("--ray", action="store_true")
    given = parser.parse_args()
    rows = pd.read_csv(given.file)
    test = rows.pop("test").to_numpy() == 1
    X, y = rows.iloc[:, :-1].to_numpy(), rows.iloc[:, -1].to_numpy()

    def loss(l1, l2):
        return rmse(network(l1, l2, given.iterations), X[~test], y[~test], 1 if given.ray else -1)

    best = with_ray_and_mlflow(loss) if given.ray else with_optuna(loss)
    model = network(**best, iterations=given.iterations).fit(X[~test], y[~test])
    print(json.dumps({"rmse": root_mean_squared_error(y[test], model.predict(X[test]))}))


if __name__ == "__main__":
    main()
