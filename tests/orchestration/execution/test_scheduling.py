"""How jobs reach the slots of real Ray clusters, here of several nodes on one machine."""

import os
import time
from dataclasses import replace

import pytest
import ray
from helpers import Done, study_of
from ray.cluster_utils import Cluster

from mlpfit.errors import MlpfitError
from mlpfit.orchestration.execution.ray_session import private_nodes
from mlpfit.orchestration.execution.tune import TuneExecutor
from mlpfit.storage import json_of

GRID = {"l1": "1:6", "l2": "0:5", "steps": 6}


class Signed:
    """A problem whose trials say which actor trained them, and with how many others."""

    def __init__(self, problem):
        self.problem = problem

    def evaluator(self, device):
        evaluate, context = self.problem.evaluator(device), ray.get_runtime_context()

        def signed(jobs):
            time.sleep(0.1)
            held = sorted(context.get_assigned_resources())[0][:3]
            who = f"{context.get_node_id()} {os.getpid()} {held} {len(jobs)}"
            return [replace(trial, node=who) for trial in evaluate(jobs)]

        return signed


@pytest.fixture
def cluster():
    ray.cloudpickle.register_pickle_by_value(__import__(__name__))
    with private_nodes():
        cluster = Cluster()
        try:
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()


def join(cluster, **resources):
    node = cluster.add_node(object_store_memory=2**27, **resources)
    if not ray.is_initialized():
        ray.init(cluster.address, log_to_driver=False)
    return node


def on_ray(study, problem=None, watch=None):
    with TuneExecutor(problem or Signed(study.problem), study.settings.running) as executor:
        return Done(study, executor, watch)


def here(lab, **options):
    return Done(study_of(lab, **options))


def signatures(done):
    return [trial.node.split() for trial in done.journal.trials.values()]


def test_tabu_keeps_its_actors_and_a_missing_gpu_is_refused(cluster, lab):
    join(cluster, num_cpus=3)
    options = GRID | {"searcher": "tabu", "l1": "1:12", "l2": "0:12", "budget": 60}
    done = on_ray(study_of(lab, **options))
    assert json_of(done.summary()) == json_of(here(lab, **options).summary())
    assert len({pid for _, pid, _, _ in signatures(done)}) <= 3

    with pytest.raises(MlpfitError, match="no GPU"):
        on_ray(study_of(lab, device="cuda"))


def test_workers_that_cannot_start_end_the_study_with_their_error(cluster, lab):
    class Broken:
        def evaluator(self, device):
            raise ModuleNotFoundError("No module named 'torch'")

    join(cluster, num_cpus=1)
    used = []
    with pytest.raises(MlpfitError, match="No module named 'torch'"):
        on_ray(study_of(lab), Broken(), used.append)
    assert not used


def test_a_node_dies_and_another_joins_mid_run(cluster, lab):
    join(cluster, num_cpus=0)
    first, later = join(cluster, num_cpus=1), []
    options = GRID | {"searcher": "random", "budget": 20}
    used = []

    def upheaval(trial):
        used.append(trial)
        if len(used) == 3:
            later.append(join(cluster, num_cpus=1))
            cluster.remove_node(first, allow_graceful=False)

    done = on_ray(study_of(lab, **options), watch=upheaval)
    assert json_of(done.summary()) == json_of(here(lab, **options).summary())
    assert {node for node, *_ in signatures(done)} == {first.node_id, later[0].node_id}


def test_gpu_slots_get_batches_and_each_topology_stays_its_own_trial(cluster, lab):
    join(cluster, num_cpus=1, num_gpus=1)
    join(cluster, num_cpus=1, num_gpus=1)
    options = GRID | {"searcher": "grid", "l1": "1:12", "budget": 72}
    study = study_of(lab, device="cuda", **options)
    batched, alone = on_ray(study), here(lab, **options)
    searched = [t.node.split() for t in batched.trials]
    assert {(held, size) for *_, held, size in searched} == {("GPU", "36")}
    losses = [[trial.outcome.loss for trial in result.trials] for result in (batched, alone)]
    assert losses[0] == pytest.approx(losses[1], rel=0.01)


def test_a_mixed_cluster_uses_both_kinds_of_slot(cluster, lab):
    join(cluster, num_cpus=1, num_gpus=1)
    join(cluster, num_cpus=1)
    done = on_ray(study_of(lab, searcher="grid", budget=36, **GRID))
    assert len(done.trials) == 36
    sizes = {held: int(size) for *_, held, size in signatures(done)}
    assert sizes["GPU"] >= 32
    assert sizes["CPU"] == 1
