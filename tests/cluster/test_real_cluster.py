"""The commands of docs/cluster.md, typed on a laptop that reaches its cluster over real SSH."""

import json
import shlex
import sqlite3
from contextlib import closing

import pytest
import yaml
from helpers import journal_of
from machines import ADDRESSES, CHECKOUT, finish, network, until
from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FAKE_HEAD_NODE_TYPE,
)
from ray.autoscaler._private.util import prepare_config

pytestmark = pytest.mark.cluster

HEAD = ADDRESSES["head"]
CONFIG = "~/ssh.yaml"
AT_CHECKOUT = f"cd {shlex.quote(str(CHECKOUT))} &&"
DATA = "'my data.csv' --target 'peak load'"
TINY = "example:diabetes --l1 1:2 --l2 0:1"


def ray_up(machines, head_cpus):
    """Start the head from the shipped config, with only its words in capitals filled in."""
    laptop = machines["laptop"]
    config = (CHECKOUT / "cluster" / "ssh.yaml").read_text()
    filled_in = {" HEAD_IP": f" {HEAD}", "WORKER_IP": ADDRESSES["worker"], "SSH_USER": "root"}
    for blank, value in filled_in.items():
        config = config.replace(blank, value)
    (laptop.home / "ssh.yaml").write_text(config)
    laptop.run("mkdir .ssh && ssh-keygen -t ed25519 -N '' -f ~/.ssh/mlpfit")
    switch_on(machines, "head", head_cpus)
    laptop.run(f"{AT_CHECKOUT} ray up {CONFIG} --yes --disable-usage-stats")


def switch_on(machines, name, cpus):
    machines[name].serve_ssh((machines["laptop"].home / ".ssh" / "mlpfit.pub").read_text(), cpus)


def submit(command, options=""):
    return f'{AT_CHECKOUT} ray submit {options} {CONFIG} cluster/submit.py "{command}"'


def job(command):
    options = "--address http://127.0.0.1:8265 --working-dir cluster"
    return f"{AT_CHECKOUT} ray job submit {options} -- python submit.py {command}"


def fetch(machine, url):
    """The page, once it is served."""
    script = f"import urllib.request as r; print(r.urlopen('{url}').read().decode())"
    return machine.run(f'until python -c "{script}" 2>/dev/null; do sleep 2; done')


def result(folder):
    return json.loads((folder / "result.json").read_text())


def nodes(folder):
    return {
        json.loads(line)["node"] for line in (folder / "journal.jsonl").read_text().splitlines()
    }


def assert_same(folder, local):
    assert result(folder)["trials"] == result(local)["trials"]
    assert result(folder)["best"] == result(local)["best"]


@pytest.fixture(scope="class")
def machines(tmp_path_factory, lab):
    with network(tmp_path_factory.mktemp("cluster")) as machines:
        ray_up(machines, head_cpus=1)
        switch_on(machines, "worker", cpus=1)
        laptop = machines["laptop"]
        table = lab.rename(columns={"strength": "peak load"})
        table.to_csv(laptop.home / "my data.csv", index=False)
        laptop.run(f"{AT_CHECKOUT} ray rsync-up {CONFIG} ~/'my data.csv' mlpfit-work/")
        until(lambda: "/2.0 CPU" in machines["head"].run("ray status"))
        yield machines


@pytest.fixture(scope="class")
def work(machines):
    return machines["head"].home / "mlpfit-work"


class TestOverSsh:
    def test_both_nodes_train_and_the_result_equals_a_local_run(self, machines):
        laptop = machines["laptop"]
        fit = f"fit {DATA} --budget 4 --l1 5:8 --l2 3:5"
        laptop.run(submit(f"{fit} --out 'runs/first try'"))
        laptop.run(f"{AT_CHECKOUT} ray rsync-down {CONFIG} mlpfit-work/ ~/from-cluster/")
        laptop.run(f"mlpfit {fit} --jobs 1 --out local")

        fetched = laptop.home / "from-cluster" / "runs" / "first try"
        assert nodes(fetched) == {"head", "worker"}
        assert_same(fetched, laptop.home / "local")
        predictions = laptop.run("mlpfit predict 'from-cluster/runs/first try' 'my data.csv'")
        assert "peak load_predicted" in predictions
        left_on_worker = {path.name for path in machines["worker"].home.rglob("*")}
        assert not left_on_worker & {"my data.csv", "journal.jsonl", "mlflow.db"}

    def test_a_job_keeps_its_results_and_the_ui_shows_them_through_a_tunnel(self, machines, work):
        laptop = machines["laptop"]
        laptop.start(f"{AT_CHECKOUT} ray dashboard {CONFIG}")
        fetch(laptop, "http://127.0.0.1:8265")
        laptop.run(job(f"compare {DATA} --l1 1:2 --l2 0:1 --seeds 2 --out 'by job'"))
        assert result(work / "by job")["searchers"]
        assert "no such.csv" in laptop.run(job("fit 'no such.csv'"), exit_code=1)

        with closing(sqlite3.connect(work / "mlruns" / "mlflow.db")) as store:
            [(run,)] = store.execute("SELECT run_uuid FROM runs WHERE name LIKE 'compare my data%'")
        laptop.start(submit("ui", "--port-forward 5000"))
        page = fetch(laptop, f"http://127.0.0.1:5000/api/2.0/mlflow/runs/get?run_id={run}")
        assert json.loads(page)["run"]["info"]["status"] == "FINISHED"

    def test_a_calibration_runs_by_address_from_a_checkout_on_the_worker(self, machines):
        """Here the package that Ray uploads is the one with the links in it."""
        worker = machines["worker"]
        calibrate = f"calibrate {TINY} --budget 3 --seeds 2 --address {HEAD}:6379 --out ~/here"
        worker.run(f"cd mlpfit-source && python -m mlpfit {calibrate}")
        assert (worker.home / "here" / "settings.json").exists()
        assert nodes(worker.home / "here") <= {"head", "worker"}

    def test_a_gpu_that_cannot_appear_is_refused(self, machines):
        output = machines["laptop"].run(submit(f"fit {TINY} --device cuda"), exit_code=1)
        assert "mlpfit: Ray has no GPU here" in output

    @pytest.mark.parametrize(
        ("machine", "setting", "port", "cause"),
        [
            ("worker", "RAY_AUTH_TOKEN=wrong", 6379, "is wrong or missing"),
            ("worker", "HOME=/tmp", 6379, "is wrong or missing"),
            ("worker", "RAY_AUTH_MODE=disabled", 6379, "is wrong or missing"),
            ("worker", "", 22, "No Ray cluster answers"),
            ("laptop", "", 6379, "not one of its nodes"),
        ],
    )
    def test_a_failure_to_join_is_one_line(self, machines, machine, setting, port, cause):
        command = f"{setting} mlpfit fit {TINY} --address {HEAD}:{port}"
        *opening, last = machines[machine].run(command, exit_code=1).splitlines()
        assert last.startswith("mlpfit: ") and cause in last
        assert not any("Traceback" in line or ".cc:" in line for line in opening)

    def test_the_dashboard_listens_on_loopback_alone(self, machines):
        listeners = machines["head"].run("ss --listening --tcp --numeric --no-header sport 8265")
        assert [line.split()[3] for line in listeners.splitlines()] == ["127.0.0.1:8265"]

    def test_ray_down_stops_both_nodes_and_keeps_the_data(self, machines, work):
        machines["laptop"].run(f"{AT_CHECKOUT} ray down {CONFIG} --yes")
        for name in ("head", "worker"):
            until(lambda name=name: not machines[name].run("pgrep -x -r RSD raylet || true"))
        assert (work / "my data.csv").exists()


def test_a_head_without_cores_waits_for_its_worker(tmp_path):
    with network(tmp_path) as machines:
        ray_up(machines, head_cpus=0)
        study = machines["laptop"].start(submit(f"fit {TINY} --budget 2 --out late"))
        assert any("Waiting for a node with a CPU" in line for line in study.stdout)
        switch_on(machines, "worker", cpus=1)
        finish(study)
        assert nodes(tmp_path / "head" / "mlpfit-work" / "late") == {"worker"}


def start_pretend_cloud(machine):
    """The AWS config's node types with one core each, as processes that Ray starts here."""
    aws = prepare_config(yaml.safe_load((CHECKOUT / "cluster" / "aws.yaml").read_text()))
    types = aws["available_node_types"]
    types[FAKE_HEAD_NODE_TYPE] = types.pop("head") | {"max_workers": 0}
    for name in ("cpu", "gpu"):
        types[name]["resources"]["CPU"] = 1
        types[name]["max_workers"] = 2
    provider = {
        "type": "external",  # "fake_multinode" reads a file that Ray's wheel leaves out
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
        "head_node_id": FAKE_HEAD_NODE_ID,
    }
    config = aws | {"provider": provider, "head_node_type": FAKE_HEAD_NODE_TYPE, "file_mounts": {}}
    # Without a file of this name, a head asks the clouds' metadata addresses where it is.
    (machine.home / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
    machine.run(
        "ray get-auth-token --generate > /dev/null && RAY_FAKE_CLUSTER=1 RAY_enable_autoscaler_v2=1"
        f" RAY_CLOUD_INSTANCE_ID={FAKE_HEAD_NODE_ID} RAY_NODE_TYPE_NAME={FAKE_HEAD_NODE_TYPE}"
        f" RAY_OVERRIDE_NODE_ID_FOR_TESTING={FAKE_HEAD_NODE_ID} ray start --head --num-cpus 0"
        " --autoscaling-config ray_bootstrap_config.yaml > start.log 2>&1"
    )


def test_an_autoscaler_starts_the_nodes_that_a_study_asks_for(tmp_path):
    ask_for_gpu = """
from mlpfit.orchestration.options import Running
from mlpfit.orchestration.execution.ray_session import ray_session
from mlpfit.orchestration.execution.slots import Slots
with ray_session("auto"):
    print(Slots(Running(device="cuda")).counts())
"""
    with network(tmp_path) as machines:
        machine = machines["laptop"]
        start_pretend_cloud(machine)
        endless = "example:diabetes --searcher grid --l1 1:100 --l2 0:99 --budget 10000 --out long"
        study = machine.start(f"echo $$ > pid; exec mlpfit fit {endless} --address auto --jobs 2")
        until(lambda: "/2.0 CPU" in machine.run("ray status") and journal_of(machine.home / "long"))
        machine.run("kill -INT $(cat pid)")
        finish(study, exit_code=130)
        assert "GPU" not in machine.run("ray status")
        assert "{'cuda': 1}" in machine.run(f"python -c {shlex.quote(ask_for_gpu)}")
