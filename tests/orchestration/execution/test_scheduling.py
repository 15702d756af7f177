"""How jobs reach the slots of a real Ray cluster, here of several nodes on one machine."""

import os
import time
from collections import Counter
from dataclasses import replace

import pytest
import ray
from helpers import Done, free_port, job, study_of
from ray.cluster_utils import Cluster

from mlpfit.errors import MlpfitError
from mlpfit.orchestration.execution import dispatcher, packing, ray_private
from mlpfit.orchestration.execution.executor import LocalExecutor
from mlpfit.orchestration.execution.ray_session import private_nodes
from mlpfit.orchestration.execution.tune import TuneExecutor
from mlpfit.orchestration.studies.trials import Trials
from mlpfit.storage import json_of

GRID = [job(l1, l2) for l1 in range(1, 13) for l2 in range(6)]


class Signed:
    """A problem whose trials say which actor trained them, and with how many others.

    Its GPU is NumPy with padded batches. `trouble` is called with the device and the jobs.
    """

    def __init__(self, problem, trouble=lambda device, jobs: time.sleep(0.02)):
        self.problem, self.trouble = problem, trouble
        self.inputs, self.network_count = problem.inputs, problem.network_count

    def evaluator(self, device):
        return Signer(self.problem.evaluator("cpu"), device, self.trouble)


class Signer:
    def __init__(self, real, device, trouble):
        self.real, self.device, self.trouble = real, device, trouble
        self.networks, self.trial = real.networks, real.trial

    def __call__(self, jobs):
        self.trouble(self.device, jobs)
        context = ray.get_runtime_context()
        held = sorted(context.get_assigned_resources())[0][:3]
        who = f"{context.get_node_id()} {os.getpid()} {held} {len(jobs)}"
        return [replace(trial, node=who, device=self.device) for trial in self.real(jobs)]


@pytest.fixture(scope="module")
def cluster():
    """Two nodes with a core each."""
    ray.cloudpickle.register_pickle_by_value(__import__(__name__))
    with private_nodes():
        cluster = Cluster()
        try:
            join(cluster, num_cpus=1)
            join(cluster, num_cpus=1)
            ray.init(cluster.address, log_to_driver=False)
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()


def join(cluster, **resources):
    return cluster.add_node(object_store_memory=2**27, **resources)


@pytest.fixture(scope="module")
def study(lab):
    options = {"searcher": "tabu", "l1": "1:12", "l2": "0:12", "budget": 60, "steps": 6}
    return replace(study_of(lab, **options), quick_baselines=True)


@pytest.fixture(scope="module")
def losses(study):
    return losses_of(Trials(LocalExecutor(study.problem)).train(GRID))


def losses_of(trials):
    return [trial.outcome.loss for trial in trials]


def executor(study, *trouble, **running):
    return TuneExecutor(Signed(study.problem, *trouble), replace(study.settings.running, **running))


def signed(trials, part):
    return [trial.node.split()[("node", "pid", "held", "size").index(part)] for trial in trials]


@pytest.mark.usefixtures("cluster")
class TestOnCpus:
    def test_both_nodes_train_packs_and_networks_with_the_result_of_one_process(
        self, study, losses, monkeypatch
    ):
        packs, pack = [], packing.Packer.pack
        monkeypatch.setattr(packing.Packer, "pack", lambda *a: packs.append(pack(*a)) or packs[-1])
        with executor(study) as both:
            first, extra = [], (job(l1, 20) for l1 in range(1, 500))
            while len(set(signed(first, "node"))) < 2:  # one may start well after the other
                first += Trials(both).train([next(extra), next(extra)])
            grid = Trials(both).train(GRID)
            assert losses_of(grid) == losses
            assert max(map(len, packs)) > 3
            tabu = Done(study, both)
            monkeypatch.setattr(packing.Packer, "size", lambda *_: 0)  # as for long jobs
            packs.clear()
            small = replace(study.settings.task, searcher="grid", budget=1)
            other = replace(study, settings=replace(study.settings, task=small))
            spread = Done(other, both)

        assert {part.job.refit for [part] in filter(None, packs) if part.network} == {False, True}
        for done in (tabu, spread):
            here = Done(done.study)
            assert json_of(done.summary()) == json_of(here.summary())
            assert done.model.model_dump() == here.model.model_dump()
        # No actor was ever replaced, though the study often had nothing for one of them.
        assert len(set(signed([*first, *grid, *tabu.journal.trials.values()], "pid"))) == 2

    def test_a_missing_gpu_is_refused(self, study):
        with pytest.raises(MlpfitError, match="no GPU"), executor(study, device="cuda") as none:
            Trials(none).train(GRID)

    def test_workers_that_cannot_start_end_the_study_with_their_error(self, study, monkeypatch):
        def broken(device, jobs):
            raise ModuleNotFoundError("No module named 'scipy'")

        monkeypatch.setattr(dispatcher, "ATTEMPTS", 1)
        used = []
        with (
            pytest.raises(MlpfitError, match="'scipy'"),
            executor(study, broken, jobs=1) as e,
        ):
            Done(study, e, used.append)
        assert not used

    def test_the_cluster_is_found_probed_and_asked_about_its_nodes(self):
        assert ray_private.head_answers(ray_private.address_of_running_cluster(), seconds=5)
        assert not ray_private.head_answers(f"127.0.0.1:{free_port()}", seconds=5)
        assert ray_private.is_on_a_node()
        assert not ray_private.nodes_are_starting()
        assert ray_private.can_grow({"worker"})
        assert not ray_private.can_grow({"local.cluster.node"})


@pytest.fixture(scope="class")
def gpu_node(cluster):
    return join(cluster, num_cpus=1, num_gpus=1)


@pytest.mark.usefixtures("gpu_node")
class TestWithGpus:
    def test_a_gpu_gets_batches_beside_the_cores_and_each_topology_stays_its_own_trial(
        self, study, losses
    ):
        def slow_cores(device, jobs):
            time.sleep(0.5 * (device == "cpu"))

        with executor(study, slow_cores, jobs=2) as mixed:
            first, extra = [], (job(l1, 20) for l1 in range(1, 500))
            while len(set(signed(first, "held"))) < 2:
                first += Trials(mixed).train([next(extra) for _ in range(3)])
            trials = Trials(mixed).train(GRID)
        assert losses_of(trials) == pytest.approx(losses, rel=0.01)
        sizes = Counter(zip(signed(trials, "held"), map(int, signed(trials, "size")), strict=True))
        assert sum(count for (held, size), count in sizes.items() if size >= 32) >= 32
        assert all(size == 1 for held, size in sizes if held == "CPU")

    def test_a_gpu_that_breaks_hands_its_work_to_cpus_with_one_note(self, study, losses, caplog):
        def breaks_on_a_batch(device, jobs):
            if device == "cuda" and len(jobs) > 1:
                raise RuntimeError("CUDA error: an illegal memory access\nFor debugging, ...")

        with executor(study, breaks_on_a_batch, device="cuda", jobs=1) as faulty:
            assert losses_of(Trials(faulty).train(GRID)) == losses
        [note] = [record.message for record in caplog.records if "GPU" in record.message]
        assert "illegal memory access" in note

    def test_a_node_dies_and_another_joins_mid_run(self, study, losses, cluster, gpu_node):
        with executor(study, device="cuda") as moving:
            before = Trials(moving).train(GRID[:2])
            later = join(cluster, num_cpus=1, num_gpus=1)
            cluster.remove_node(gpu_node, allow_graceful=False)
            after = Trials(moving).train(GRID[2:])
        assert losses_of(before + after) == pytest.approx(losses, rel=0.01)
        assert set(signed(before, "node")) == {gpu_node.node_id}
        assert set(signed(after, "node")) == {later.node_id}
