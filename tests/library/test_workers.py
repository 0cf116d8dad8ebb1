import subprocess
import sys
from contextlib import nullcontext

import pytest

from codebook_core import workers

SCRIPT = """
import multiprocessing
multiprocessing.set_start_method("{}")
import codebook_core as vt
from codebook_core.workers import Workers

print("started")
def double(number):
    return 2 * number
with Workers(2) as workers:
    print(workers.map(double, [1, 2, 3]))
text = "F1,F2,vowel\\n300,1500,\\u044b\\n700,1100,a\\n"
for name in "ab":
    with open(name + ".csv", "w", encoding="cp1251") as file:
        file.write(text)
corpus = vt.invert(["a.csv", "b.csv"], tokens=True, encoding="cp1251", jobs=2)
print([ord(result.vowel[0]) for result in corpus.results.values()])
"""


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_script_needs_no_main_guard(tmp_path, codebook, method):
    (tmp_path / "script.py").write_text(SCRIPT.format(method))
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)
    assert (done.stdout, done.stderr) == (b"started\n[2, 4, 6]\n[1099, 1099]\n", b"")


@pytest.mark.parametrize(("platform", "expected"), [("win32", 61), ("linux", 128)])
def test_windows_gets_no_more_workers_than_it_allows(monkeypatch, platform, expected):
    with monkeypatch.context() as patch:
        patch.setattr(workers.multiprocessing, "get_start_method", lambda **_: "fork")
        patch.setattr(workers.futures, "ProcessPoolExecutor", lambda n, **_: nullcontext(n))
        patch.setattr(sys, "platform", platform)
        with workers._process_pool(128) as count:
            assert count == expected
