"""A laptop, a head and a worker made of Linux namespaces, on a network with no way out."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

CHECKOUT = Path(__file__).parents[2]
ADDRESSES = {"laptop": "10.77.0.1", "head": "10.77.0.2", "worker": "10.77.0.3"}
PACKAGES = {
    "sshd": "openssh-server",
    "ssh": "openssh-client",
    "rsync": "rsync",
    "ip": "iproute2",
    "nsenter": "util-linux",
    "uptime": "procps",
}
NAMESPACES = ["--net", "--mount", "--pid", "--uts", "--ipc"]
PATH = f"{sys.prefix}/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PATIENCE = 600
PROFILE = f"""
export PATH={shlex.quote(PATH)} LANG=C.UTF-8 OMP_NUM_THREADS=1 RAY_USAGE_STATS_ENABLED=0
"""
# There is no package index, so pip is shown this environment's libraries as already installed.
# Ray's workers read .bashrc too, after Ray has put the uploaded package on their path.
OFFLINE_PIP = f"""
export PYTHONPATH=${{PYTHONPATH:-{shlex.quote(sysconfig.get_path("purelib"))}}}
export PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0  # pip reads the second one the wrong way round
"""


def _missing():
    """What this computer lacks for the test, in words."""
    absent = [package for tool, package in PACKAGES.items() if not shutil.which(tool, path=PATH)]
    if absent:
        return f"apt-get install {' '.join(absent)}"
    if subprocess.run(["unshare", *NAMESPACES, "--fork", "true"], stderr=DEVNULL).returncode:
        return "root, with the right to make namespaces"
    return None


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (answer := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(1)
    return answer


def finish(process, exit_code=0):
    output, _ = process.communicate(timeout=PATIENCE)
    assert process.returncode == exit_code, output
    return output


class Machine:
    def __init__(self, home, pid):
        self.home, self.pid = home, pid

    def start(self, command):
        """Begin a shell command in the home folder. It ends with the machine at the latest."""
        enter = ["nice", "nsenter", f"--target={self.pid}", *NAMESPACES]
        return subprocess.Popen(
            [*enter, "bash", "-c", f"cd; source .bashrc; {command}"],
            env={"HOME": "/run/home", "PATH": PATH},
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=STDOUT,
            text=True,
        )

    def run(self, command, exit_code=0):
        return finish(self.start(command), exit_code)

    def serve_ssh(self, public_key, cpus):
        cores = f"export RAY_OVERRIDE_RESOURCES='{json.dumps({'CPU': cpus})}'\n"
        (self.home / ".bashrc").write_text(PROFILE + OFFLINE_PIP + cores)
        (self.home / ".ssh").mkdir()
        (self.home / ".ssh" / "authorized_keys").write_text(public_key)
        self.run("ssh-keygen -q -t ed25519 -N '' -f .ssh/host")
        self.run("$(which sshd) -f /dev/null -h ~/.ssh/host -o StrictModes=no")


@contextmanager
def network(folder):
    """The three machines by name, joined by a bridge in a network namespace of its own."""
    assert not (lack := _missing()), f"This test needs: {lack}"
    with ExitStack() as stack:
        switch = _hold(stack, "unshare", "--net", "sh", "-c", "echo ready; read _")
        _ip(switch, "link add bridge0 up type bridge")
        machines = {name: _boot(name, folder / name, stack) for name in ADDRESSES}
        for name, machine in machines.items():
            _ip(switch, f"link add {name} type veth peer eth0 netns {machine.pid}")
            _ip(switch, f"link set {name} up master bridge0")
            _ip(machine.pid, f"address add {ADDRESSES[name]}/24 dev eth0")
            _ip(machine.pid, "link set eth0 up")
        yield machines


def _boot(name, home, stack):
    home.mkdir()
    (home / ".bashrc").write_text(PROFILE)
    hosts = {"localhost": "127.0.0.1"} | ADDRESSES
    (home / "hosts").write_text("".join(f"{ip} {host}\n" for host, ip in hosts.items()))
    unshare = ["unshare", *NAMESPACES, "--fork", "--kill-child", "--mount-proc"]
    boot = ["bash", Path(__file__).with_name("boot.sh"), name, home, sys.prefix, CHECKOUT]
    parent = _hold(stack, *unshare, *boot)
    child = subprocess.check_output(["pgrep", "--parent", str(parent)])
    return Machine(home, int(child))


def _hold(stack, *command):
    """Start a process that keeps its namespaces alive until the stack closes its input."""
    process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, env=os.environ | {"PATH": PATH})
    assert stack.enter_context(process).stdout.readline() == b"ready\n"
    return process.pid


def _ip(pid, command):
    enter = ["nsenter", f"--target={pid}", "--net"]
    subprocess.run([*enter, "ip", *command.split()], check=True, env={"PATH": PATH})
