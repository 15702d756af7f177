"""Ways to make a study, in this process or as the real command."""

import json
import subprocess
import sys

import pandas as pd

from mlpfit.models.problem import Job
from mlpfit.models.tables.reader import as_columns
from mlpfit.models.tables.table import Table
from mlpfit.orchestration import fitting
from mlpfit.orchestration.options import Fitting, Settings
from mlpfit.orchestration.plan import run_here
from mlpfit.orchestration.study import Study
from mlpfit.space import Candidate

MLPFIT = [sys.executable, "-P", "-m", "mlpfit"]
SMALL = {"l1": "1:4", "l2": "0:2", "budget": 6}


def table_of(frame: pd.DataFrame, targets=1, **roles):
    typed = as_columns(frame)
    return Table("lab", typed.iloc[:, :-targets], typed.iloc[:, -targets:], **roles)


def study_of(data, goal=Fitting, model=None, **options):
    table = data if isinstance(data, Table) else table_of(data)
    return Study(table, Settings.of(goal, options), model)


def fit_of(data, **options):
    study = study_of(data, **SMALL | options)
    return run_here(fitting.fit(study, study.settings.goal), study.problem)


def job(l1, l2=0, **settings):
    return Job(Candidate(l1=l1, l2=l2, **settings))


def flags(**options):
    return [word for name, value in options.items() for word in (f"--{name}", str(value))]


def mlpfit(*arguments, cwd, **kwargs):
    command = [*MLPFIT, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300, **kwargs)


def result_of(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
