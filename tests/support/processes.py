"""Starts `tfcount` in processes of its own: alone, with several logical devices, or as workers on loopback."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time

import safetensors.numpy

_WITH_DEVICES = """
import sys
from tfcount import startup
from tfcount.cli import main
startup.is_command_line = True
startup.import_tensorflow()
import tensorflow as tf
devices = [tf.config.LogicalDeviceConfiguration()] * int(sys.argv.pop(1))
tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], devices)
main.main()
"""


def flags(settings):
    return [f"--config.{key}={value}" for key, value in settings.items()]


@contextlib.contextmanager
def training(*arguments_of_each_worker, devices=1):
    """Yields the processes, and ends those that are still running afterwards."""
    addresses, processes = [f"127.0.0.1:{port}" for port in _free_ports(len(arguments_of_each_worker))], []
    try:
        for index, arguments in enumerate(arguments_of_each_worker):
            cluster = json.dumps({"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}})
            command = [sys.executable, "-c", _WITH_DEVICES, str(devices), "train", *map(str, arguments)]
            environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
            environment |= {"TF_CONFIG": cluster, "CUDA_VISIBLE_DEVICES": ""}
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            processes.append(subprocess.Popen(command, env=environment, text=True, **pipes))
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def finish(processes, status=0):
    """What each one printed."""
    outputs = [process.communicate(timeout=400)[0] for process in processes]
    assert [process.returncode for process in processes] == [status] * len(processes), "\n\n".join(outputs)
    assert not any("Traceback" in output for output in outputs), "\n\n".join(outputs)
    return outputs


def wait_for_checkpoint(workdir, processes):
    while not any(workdir.glob("checkpoints/step-*")):
        assert all(process.poll() is None for process in processes), finish(processes)
        time.sleep(0.02)


def last_checkpoint(workdir):
    return safetensors.numpy.load_file(max(workdir.glob("checkpoints/step-*")))


def _free_ports(number):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(number)]


def in_new_process(*arguments, python_flags=()):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    command = [sys.executable, *python_flags, "-m", "tfcount", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment)
