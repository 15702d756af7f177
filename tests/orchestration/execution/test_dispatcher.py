"""The dispatcher's rules and the devices', with trials that end in any order or not at all."""

import pickle
from dataclasses import replace
from random import Random

import pytest
from helpers import job, study_of

from mlpfit.errors import MlpfitError
from mlpfit.models.training.scoring import failed
from mlpfit.orchestration.execution.dispatcher import Demand, Dispatcher, result_of
from mlpfit.orchestration.execution.executor import LocalExecutor
from mlpfit.orchestration.execution.packing import Packer, Piece
from mlpfit.orchestration.studies.trials import Trials

JOBS = [job(l1, l2) for l1 in range(1, 9) for l2 in range(5)]


@pytest.fixture(scope="module")
def problem(lab):
    return study_of(lab, steps=3).problem


@pytest.fixture(scope="module")
def networks(problem):
    evaluator = problem.evaluator("cpu")
    return {job: evaluator.networks(job, range(problem.network_count(job))) for job in JOBS}


@pytest.fixture(scope="module")
def expected(problem):
    return dict(zip(JOBS, Trials(LocalExecutor(problem)).train(JOBS), strict=True))


class FixedSlots:
    def __init__(self, devices, **counts):
        self.devices, self._counts = devices, counts

    def use(self, devices):
        self.devices = devices

    def counts(self):
        return {device: self._counts[device] for device in self.devices}

    def queue(self, device):
        return 0


@pytest.fixture
def dispatch(problem, networks, expected):
    """Plays Tune's part. `fate` gives a trial's end: "done", "dies", or a GPU's error."""

    def play(slots, fate, seconds=0.05, seed=0):
        done, running, rng = {}, {}, Random(seed)

        def deliver(trials):
            assert not done.keys() & {trial.job for trial in trials}
            done.update((trial.job, trial) for trial in trials)
            return Demand(left, tuple) if (left := [j for j in JOBS if j not in done]) else None

        dispatcher = Dispatcher(Demand(JOBS, tuple), deliver, slots, Packer(problem))
        ids = map(str, range(10_000))
        while dispatcher.demand:
            while config := dispatcher.suggest(trial_id := next(ids)):
                running[trial_id] = config
            config = running.pop(trial_id := rng.choice(list(running)))
            dispatcher.started.add(trial_id)
            parts = pickle.loads(config["parts"])
            end = fate(config["device"], parts)
            if end == "dies":
                dispatcher.lost(trial_id, "killed")
                continue
            results = [
                expected[job] if at is None else Piece(networks[job][at], seconds, "node")
                for job, at in parts
            ]
            took = seconds * sum(1 if at is None else 0.2 for _, at in parts)
            result = result_of(results) if end == "done" else {"fault": end}
            dispatcher.on_trial_complete(
                trial_id, result | {"config/device": config["device"], "time_this_iter_s": took}
            )
        if dispatcher.fault:
            raise dispatcher.fault
        return done

    return play


def outcomes(trials):
    return {job: trial.outcome for job, trial in trials.items()}


@pytest.mark.parametrize("seconds", [0.01, 20])
@pytest.mark.parametrize("seed", range(3))
def test_any_order_and_a_few_deaths_give_each_job_its_trial_once(dispatch, expected, seconds, seed):
    rng, packs = Random(seed), []

    def fate(device, parts):
        packs.append(parts)
        return "dies" if rng.random() < 0.05 else "done"

    done = dispatch(FixedSlots(["cpu"], cpu=6), fate, seconds, seed)
    assert outcomes(done) == outcomes(expected)
    is_spread = any(part.network for pack in packs for part in pack)
    assert is_spread if seconds > 1 else max(map(len, packs)) > 3 and not is_spread


def test_a_topology_that_kills_its_worker_takes_none_of_its_pack_with_it(dispatch):
    def fate(device, parts):
        return "dies" if any(part.job == JOBS[9] for part in parts) else "done"

    done = dispatch(FixedSlots(["cpu"], cpu=2), fate)
    assert [job for job in JOBS if done[job].outcome.failed] == [JOBS[9]]
    assert "the worker kept failing (killed)" in done[JOBS[9]].error


@pytest.mark.parametrize("end", ["dies", "no CUDA"])
@pytest.mark.parametrize("passes_its_probe", [False, True])
def test_a_faulty_gpu_counts_against_no_topology(dispatch, expected, end, passes_its_probe, caplog):
    def fate(device, parts):
        assert device == "cpu" or passes_its_probe or not parts
        return "done" if device == "cpu" or (passes_its_probe and not parts) else end

    done = dispatch(FixedSlots(["cuda", "cpu"], cuda=2, cpu=1), fate, seconds=20, seed=1)
    assert outcomes(done) == outcomes(expected)
    assert len(caplog.records) == 1


def test_two_gpus_share_the_jobs_and_unusable_ones_are_refused(dispatch, monkeypatch):
    monkeypatch.setattr("mlpfit.orchestration.execution.dispatcher.GPU_BATCH", range(8, 513))
    sizes = []
    dispatch(FixedSlots(["cuda"], cuda=2), lambda _, parts: sizes.append(len(parts)) or "done")
    assert max(sizes) == len(JOBS) / 2
    with pytest.raises(MlpfitError, match=r"no GPU that works here \(no CUDA\)"):
        dispatch(FixedSlots(["cuda"], cuda=2), lambda *_: "no CUDA")


class SmallGpu:
    """A problem whose GPU has no room for a group, nor for the last job alone."""

    def __init__(self, problem):
        self.problem = problem

    def evaluator(self, device):
        def evaluate(jobs):
            if device == "cuda" and (len(jobs) > 1 or jobs == JOBS[-1:]):
                return [failed(job, "it ran out of memory") for job in jobs]
            return [replace(trial, device=device) for trial in self.problem.evaluator("cpu")(jobs)]

        return evaluate


def test_a_group_that_does_not_fit_is_tried_apart_and_then_on_the_cpu(problem, expected):
    trials = Trials(LocalExecutor(SmallGpu(problem), "cuda")).train(JOBS[-3:])
    assert [trial.device for trial in trials] == ["cuda", "cuda", "cpu"]
    assert all(trial.outcome == expected[trial.job].outcome for trial in trials)


def test_one_process_refuses_a_gpu_that_torch_cannot_use(problem, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(MlpfitError, match=r"no GPU that works here .*change --device"):
        Trials(LocalExecutor(problem, "cuda")).train(JOBS)
