import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import ray
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

CHECKOUT = Path(__file__).parents[2]
SCRIPT = CHECKOUT / "cluster" / "submit.py"


def load(name):
    """As `ray up` sees it, with Ray's own defaults filled in."""
    return prepare_config(yaml.safe_load((CHECKOUT / "cluster" / f"{name}.yaml").read_text()))


@pytest.fixture(params=["ssh", "aws"])
def config(request):
    return load(request.param)


@pytest.mark.skipif(ray.__version__ < "2.61", reason="the configs are for the pinned Ray")
def test_it_meets_rays_schema(config):
    validate_config(config)
    with pytest.raises(Exception, match="setup_comands"):
        validate_config(config | {"setup_comands": []})


def test_it_keeps_to_itself(config):
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    assert "--disable-usage-stats" in config["head_start_ray_commands"][-1]
    assert "0.0.0.0" not in json.dumps(config)


def test_it_sends_the_package_with_what_its_links_point_to(config):
    sent = {CHECKOUT / source for source in config["file_mounts"].values()}
    linked = {path.resolve() for path in (CHECKOUT / "mlpfit").iterdir() if path.is_symlink()}
    assert all(path.exists() for path in sent)
    assert {path for path in sent if path.is_dir()} == {CHECKOUT / "mlpfit", *linked}


def test_aws_is_installed_as_the_config_that_is_run_for_real():
    ssh, aws = load("ssh"), load("aws")
    for part in ("file_mounts", "worker_setup_commands", "worker_start_ray_commands"):
        assert aws[part] == ssh[part]


def test_ray_is_never_left_to_make_a_security_group():
    """The one that it makes is open to SSH from anywhere, whatever rules are added."""
    node_types = load("aws")["available_node_types"].values()
    assert all(node["node_config"]["SecurityGroupIds"] for node in node_types)
    assert {node["resources"].get("GPU", 0) for node in node_types} == {0, 1}


def test_the_head_may_only_start_and_end_this_cluster_s_workers():
    """Without a profile, Ray would give it all of EC2 and S3."""
    aws = load("aws")
    machines = {name: node["node_config"] for name, node in aws["available_node_types"].items()}
    assert machines.pop("head")["IamInstanceProfile"] == {"Name": "mlpfit-head"}
    assert not any("IamInstanceProfile" in machine for machine in machines.values())

    policy = json.loads((CHECKOUT / "cluster" / "aws-head-policy.json").read_text())["Statement"]
    actions = {action for rule in policy for action in np.atleast_1d(rule["Action"])}
    assert all(re.fullmatch(r"ec2:\w+", action) for action in actions)
    limits = {
        k: v
        for rule in policy
        for k, v in rule.get("Condition", {}).get("StringEquals", {}).items()
    }
    assert limits["ec2:ResourceTag/ray-cluster-name"] == aws["cluster_name"]
    assert limits["aws:RequestTag/ray-cluster-name"] == aws["cluster_name"]
    assert limits["ec2:InstanceType"] == [machine["InstanceType"] for machine in machines.values()]


def on_the_head(home, arguments):
    """`ray submit` hands its arguments to a shell as they are."""
    return subprocess.run(
        ["bash", "-c", f'"$0" "$1" {arguments}', sys.executable, SCRIPT],
        env=os.environ | {"HOME": str(home)},
        cwd=home,
        capture_output=True,
        text=True,
    )


def test_the_script_works_in_one_folder_and_keeps_spaces(tmp_path, lab):
    (tmp_path / "mlpfit-work").mkdir()
    table = lab.rename(columns={"age": "age in days"})
    table.to_csv(tmp_path / "mlpfit-work" / "my data.csv", index=False)
    done = on_the_head(tmp_path, "inspect 'my data.csv' --target 'age in days' --json")
    assert json.loads(done.stdout)["targets"] == ["age in days"]


def test_the_script_passes_on_the_exit_code(tmp_path):
    done = on_the_head(tmp_path, "fit 'no such.csv'")
    assert done.returncode == 2
    assert "no such.csv" in done.stderr
