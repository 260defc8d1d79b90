"""Workers and clients that die, schedulers that are not there, and errors far away."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import warnings

import numpy as np
import pytest
import sympy
import zarr

import eftsym
from eftsym.core import progress
from eftsym.core.errors import InputError, InputWarning, UndecidedError
from eftsym.files import zarr_store
from eftsym.runtime.cluster.jobs import mapped, scheduled
from eftsym.runtime.cluster.pickling import pickled
from eftsym.runtime.cluster.worker import Parcel
from eftsym.runtime.threads import thread_count
from eftsym.theory.operator.recursion import RangeError

KILLED_CLIENT = """
import os, signal, sys
import numpy as np
import eftsym
from eftsym.core import progress
from eftsym.files import zarr_store

zarr_store.CHUNK_SIDE = 30
with progress.listening(lambda task, done, total: done == 3 and os.kill(os.getpid(), signal.SIGKILL)):
    eftsym.gram("relu", np.load(sys.argv[1]), depth=2, output=sys.argv[2], scheduler=sys.argv[3])
"""


def on_cluster(client, job, count=1):
    with scheduled(client):
        return list(mapped("Testing", job, [()] * count))


def test_a_killed_worker_changes_nothing(client, rows, tmp_path, monkeypatch):
    monkeypatch.setattr(zarr_store, "CHUNK_SIDE", 40)
    marker = tmp_path / "killed"

    def die_once(draft, compute, rows, columns):
        if rows.start == 80 == columns.start and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        zarr_store._write_tile(draft, compute, rows, columns)  # A worker's own, which is not patched.

    monkeypatch.setattr(zarr_store, "_write_tile", die_once)
    eftsym.gram("relu", rows, depth=2, output=tmp_path / "K.zarr", scheduler=client)
    client.wait_for_workers(2, timeout=120)
    assert marker.exists()
    assert zarr.load(tmp_path / "K.zarr/nngp").tobytes() == eftsym.gram("relu", rows, depth=2).nngp.tobytes()


def test_a_killed_client_resumes_and_spares_the_older_store(client, rows, tmp_path, monkeypatch):
    monkeypatch.setattr(zarr_store, "CHUNK_SIDE", 30)
    inputs, store = tmp_path / "x.npy", tmp_path / "K.zarr"
    np.save(inputs, rows)
    eftsym.gram("relu", [[3.0]], depth=0, output=store)
    run = subprocess.run([sys.executable, "-c", KILLED_CLIENT, inputs, store, client.scheduler.address], timeout=240)
    assert run.returncode == -signal.SIGKILL
    assert zarr.load(store / "nngp").tolist() == [[9.0]]
    written = next(tmp_path.glob(".K.zarr.partial/*/nngp/c/0/0")).stat().st_ino
    reports = []
    with progress.listening(lambda *report: reports.append(report)):
        eftsym.gram("relu", rows, depth=2, output=store, scheduler=client)
    assert next(done for task, done, _ in reports if task == "tiles (resumed)") >= 3
    assert (store / "nngp/c/0/0").stat().st_ino == written
    assert zarr.load(store / "nngp").tobytes() == eftsym.gram("relu", rows, depth=2).nngp.tobytes()


@pytest.mark.parametrize("listening", [False, True])
def test_an_unreachable_scheduler_is_named(listening):
    with socket.create_server(("127.0.0.1", 0)) if listening else socket.socket() as own:
        if not listening:
            own.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{own.getsockname()[1]}"
        with pytest.raises(InputError, match=f"no Dask scheduler answered at {address} within 4 s"):
            eftsym.verify("relu", scheduler=address)


@pytest.mark.parametrize("scheduler", ["", 8786, "nonsense://127.0.0.1:1", "tcp://127.0.0.1:port"])
def test_what_is_no_scheduler_is_refused(scheduler):
    with pytest.raises(InputError, match="`scheduler` takes"):
        eftsym.verify("relu", scheduler=scheduler)


@pytest.mark.parametrize(("module", "settings"), [("distributed", {"scheduler": "local"}), ("zarr", {})])
def test_a_missing_extra_is_named(monkeypatch, tmp_path, module, settings):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"needs the package {module}: pip install 'eftsym\[dask\]'"):
        eftsym.gram("relu", [[1.0]], depth=1, output=tmp_path / "K.zarr", **settings)


@pytest.mark.parametrize("error", [InputError("a", "b"), UndecidedError("c", "d"), RangeError("e", 3, "too large")])
def test_an_error_on_a_worker_arrives_as_itself(client, error):
    kind, arguments = type(error), ("e", 3, "too large") if isinstance(error, RangeError) else error.args

    def fail():
        raise kind(*arguments)

    with pytest.raises(kind) as caught:
        on_cluster(client, fail)
    assert caught.value.to_dict() == error.to_dict()


def test_a_warning_on_a_worker_arrives(client):
    with pytest.warns(InputWarning, match="two readings"):
        on_cluster(client, lambda: warnings.warn("two readings", InputWarning, stacklevel=1))


def test_a_worker_uses_its_own_threads(client):
    found = on_cluster(client, lambda: (os.getpid(), thread_count(99)), 8)
    threads = {process: client.nthreads()[worker] for worker, process in client.run(os.getpid).items()}
    assert all(count == threads[process] for process, count in found)


def test_a_worker_of_another_version_refuses():
    with pytest.raises(InputError, match=r"a worker has eftsym .* and this is 0\.0\.0"):
        Parcel("0.0.0", "auto", pickled(int)).job()


def test_a_formula_travels_as_it_is_written():
    x = sympy.Symbol("x", real=True)
    formula = x * sympy.erfc(-x, evaluate=False) + sympy.Piecewise((sympy.Max(x, 1), x > 0), (sympy.Heaviside(x), True))
    assert pickle.loads(pickle.dumps(formula)) != formula
    assert sympy.srepr(pickle.loads(pickled(formula))) == sympy.srepr(formula)
