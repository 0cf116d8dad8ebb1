"""The library leaves its process as it found it. Each script runs in a new one."""

import platform
import subprocess
import sys
import threading

import matplotlib
import pytest

from codebook_core.figures.style import house_style

USE_EVERYTHING = """
import gc, logging, multiprocessing, os, signal, sys, warnings
from concurrent.futures import ThreadPoolExecutor
import matplotlib, numpy, soundfile, threadpoolctl
import codebook_core as vt
from codebook_core.files.audio import open_recording
from codebook_core.files.sources import open_source

def state():
    return {
        "streams": [os.fstat(number)[1:3] for number in range(3)] + [sys.stdout, sys.stderr],
        "start method": multiprocessing.get_start_method(allow_none=True),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "environment": dict(os.environ),
        "folder": os.getcwd(),
        "warnings": (list(warnings.filters), warnings.showwarning),
        "logging": (logging.root.level, list(logging.root.handlers)),
        "matplotlib": dict(dict.items(matplotlib.rcParams)),
        "threads": [pool["num_threads"] for pool in threadpoolctl.threadpool_info()],
        "numpy": numpy.geterr(),
        "garbage": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
    }

def read(name):
    with open_source(name) as source, open_recording(source) as recording:
        return len(recording.read(0, recording.samples))

sound, rate = soundfile.read(sys.argv[1])
names = ["a.wav", "b.mp3", "c.ogg"]
for name in names:
    soundfile.write(name, sound, rate)
# Other libraries add filters and thread pools of their own as they load.
import av, h5py, loky, matplotlib.figure, numba, pandas, parselmouth, scipy.signal

before = state()
with ThreadPoolExecutor(4) as threads:
    assert set(threads.map(read, 30 * names)) == {len(sound)}
vt.invert(names, ear="none", jobs=2)
vt.plot(vt.invert("a.wav", ear="none"), output="a.png")
print([name for name, value in state().items() if value != before[name]])
multiprocessing.set_start_method("spawn")
"""
OWN_FORK = """
import gc, os
import codebook_core.workers
before = gc.get_freeze_count()
if not os.fork():
    os._exit(gc.get_freeze_count() > before)
print(os.wait()[1])
"""
# glibc maps a large block on its own, until a larger one has been freed.
MAPS_LARGE_BLOCKS = """
import ctypes
class Usage(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in "a b c mapped e f g h i j".split()]
usage = ctypes.CDLL(None).mallinfo
usage.restype = Usage
before, block = usage().mapped, bytes(30 * 2**20)
print(usage().mapped > before)
"""
COMMAND = """
import contextlib, sys
from codebook_cli.main import run
sys.argv[1:] = ["--version"]
with contextlib.suppress(SystemExit):
    run()
"""


def last_line(script, *arguments, **options):
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()[-1]


def test_threads_workers_and_pictures_change_nothing(files, codebook, tmp_path):
    assert last_line(USE_EVERYTHING, files / "say.wav", cwd=tmp_path) == "[]"


def test_the_programs_own_forks_still_collect_garbage():
    assert last_line(OWN_FORK) == "0"


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_only_the_command_tunes_malloc():
    assert last_line("import codebook_core.kernels" + MAPS_LARGE_BLOCKS) == "True"
    assert last_line(COMMAND + MAPS_LARGE_BLOCKS) == "False"


def test_threads_that_draw_at_once_restore_matplotlibs_settings():
    before = matplotlib.rcParams["svg.hashsalt"]
    entered, first_left = threading.Event(), threading.Event()

    def draw():
        with house_style():
            entered.set()
            first_left.wait()

    second = threading.Thread(target=draw)
    with house_style():
        second.start()
        entered.wait(0.2)  # its chance to overlap
    first_left.set()
    second.join()
    assert matplotlib.rcParams["svg.hashsalt"] == before
