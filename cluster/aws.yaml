# AWS, with CPU and GPU workers that start on demand. Fill in the words in capitals.
# Checked against Ray's schema, but never launched. See docs/cluster.md.
cluster_name: mlpfit
auth_mode: token
max_workers: 6
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false  # a stopped node's disk still costs money

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  cpu:
    max_workers: 4
    resources: {CPU: 16}
    node_config: &machine
      InstanceType: c6i.4xlarge
      # Ubuntu 24.04 with NVIDIA's driver, such as AWS's Deep Learning Base GPU image.
      ImageId: IMAGE_ID
      # A group of your own, because any group that Ray makes lets the whole world reach SSH.
      SecurityGroupIds: [SECURITY_GROUP_ID]
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, VolumeType: gp3}}
  gpu:
    max_workers: 2
    resources: {CPU: 4, GPU: 1}
    node_config: {<<: *machine, InstanceType: g5.xlarge}
  head:
    resources: {CPU: 0}  # its cores are kept for the search and MLflow
    node_config:
      <<: *machine
      InstanceType: m6i.xlarge
      # With aws-head-policy.json. The profile that Ray would make has all of EC2 and S3.
      IamInstanceProfile: {Name: mlpfit-head}

initialization_commands:
  - cloud-init status --wait || true  # a new machine is still using apt
  - sudo apt-get update && sudo apt-get -o DPkg::Lock::Timeout=300 install -y python3-venv

# Paths are relative: run `ray up` at the top of the checkout. Ray reads every file of a mount,
# excluded or not, so the package is named piece by piece. The links in mlpfit/ stay links.
file_mounts:
  ~/mlpfit-source/pyproject.toml: pyproject.toml
  ~/mlpfit-source/constraints.txt: constraints.txt
  ~/mlpfit-source/README.md: README.md
  ~/mlpfit-source/mlpfit: mlpfit
  ~/mlpfit-source/models: models
  ~/mlpfit-source/orchestration: orchestration
  ~/mlpfit-source/searchers: searchers
rsync_exclude: [__pycache__]

setup_commands:
  - python3 -m venv ~/mlpfit-env
  - ~/mlpfit-env/bin/pip install --constraint ~/mlpfit-source/constraints.txt ~/mlpfit-source
  # Ray's launcher calls plain `ray` and `python`.
  - grep -qs mlpfit-env ~/.bashrc || printf '\nPATH=~/mlpfit-env/bin:$PATH\n' >> ~/.bashrc
head_setup_commands:
  - mkdir -p ~/mlpfit-work
  - ~/mlpfit-env/bin/pip install boto3  # the head starts the workers

head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
    --dashboard-host=127.0.0.1 --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
