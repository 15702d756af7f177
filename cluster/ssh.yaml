# Your own Linux machines, reached over SSH. Fill in the words in capitals. See docs/cluster.md.
# Each needs rsync and the same Python, 3.11 or later, with its venv module.
# Firewall them: every port open to each other, SSH open to you, and nothing else.
cluster_name: mlpfit
auth_mode: token

provider:
  type: local
  head_ip: HEAD_IP
  worker_ips: [WORKER_IP]

auth:
  ssh_user: SSH_USER
  # Ray copies this key to the head, which starts the workers. Make one for this cluster alone.
  ssh_private_key: ~/.ssh/mlpfit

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

head_start_ray_commands:
  - ray stop
  # The newer autoscaler never starts a worker that is listed by its address.
  - >-
    RAY_enable_autoscaler_v2=0
    ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
    --dashboard-host=127.0.0.1 --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
