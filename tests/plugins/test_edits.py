"""An edit to anything that a user's method reads gives a new run, and nothing else does."""

import os
import subprocess
import sys

import pytest

import ccl
from ccl.jobs.processes import Processes
from ccl.jobs.queue import JobQueue
from ccl.methods import METHODS, plugins
from ccl.settings.experiment import Experiment
from ccl.store.create import find, find_or_create

METHOD = """
import collections, dataclasses, enum, functools, importlib, json, os, sys, types
from pathlib import Path
import numpy as np
import torch
import ccl
{before}

@ccl.register
class Mine(ccl.Learner):
    name = "mine"
    {member}

    def observe(self, batch):
        {step}
        return self.descend({{"loss": {value} * self.cross_entropy(self.working(batch.inputs), batch)}})
"""


def source(value="1", before="", member="", step=""):
    return METHOD.format(value=value, before=before, member=member, step=step)


def in_notebook(text):
    exec(text, {"__name__": "notebook"})
    return METHODS.revision(METHODS["mine"])


@pytest.fixture(autouse=True)
def own_path(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)


VARIABLES = [
    ("C['a'][0]", "C = {'a': [7]}", ""),
    ("C[-1]", "C = np.zeros(5000); C[2500] = 7", ""),
    ("C.sum()", "C = torch.tensor([7], dtype=torch.bfloat16)", ""),
    ("len(C)", "C = {'a', 'b', 7}", ""),
    ("C[0]", "C = collections.deque([7])", ""),
    ("C.a", "C = types.SimpleNamespace(a=7)", ""),
    ("C.a", "@dataclasses.dataclass\nclass D:\n    a: list\nC = D([7])", ""),
    ("C.A.value", "class C(enum.Enum):\n    A = 7", ""),
    ("f()", "f = (lambda c: lambda: c[0])([7])", ""),
    ("f()", "def f(c=[7]): return c[0]", ""),
    ("f()", "def f(*, c=7): return c", ""),
    ("f()", "f = functools.partial(max, 0, 7)", ""),
    ("f()", "@functools.cache\ndef f(): return 7", ""),
    ("f()", "C = [7]\n@torch.no_grad()\ndef f(): return C[0]", ""),
    ("C['f']()", "C = {'f': lambda: 7}", ""),
    ("C(1)", "C = [np.sin, np.cos][7 % 2]", ""),
    ("C.p", "C = torch.nn.Dropout(0.7)", ""),
    ("globals()['C']", "C = 7", ""),
    ("self.c['a']", "", "c = {'a': 7}"),
    ("self.c", "C = [7]", "c = functools.cached_property(lambda self: C[0])"),
]


@pytest.mark.parametrize(("value", "before", "member"), VARIABLES)
def test_a_notebooks_method_follows_what_it_reads(value, before, member):
    text = source(value, before, member)
    first, again, edited = (in_notebook(version) for version in (text, text, text.replace("7", "8")))
    assert first == again != edited
    assert not METHODS.can_resume(METHODS["mine"], first)


def test_a_notebooks_method_has_the_same_revision_in_another_process():
    texts = [source(*case) for case in VARIABLES]
    script = f"from ccl.methods import METHODS\nfor text in {texts}:\n exec(text, {{'__name__': 'notebook'}})\n"
    command = [sys.executable, "-c", script + " print(METHODS.revision(METHODS['mine']))"]
    found = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONHASHSEED": "5"}, check=True
    )
    assert list(map(int, found.stdout.split())) == list(map(in_notebook, texts))


def test_a_dict_that_is_edited_in_place_trains_anew(tiny):
    exec(source("C['weight']", "C = {'weight': 0}"), notebook := {"__name__": "notebook"})
    idle = ccl.train(tiny("mine"))
    notebook["C"]["weight"] = 1
    assert ccl.train(tiny("mine")).accuracy[0][0] > idle.accuracy[0][0]
    notebook["C"]["weight"] = 0
    assert ccl.train(tiny("mine")) == idle


def test_a_notebooks_method_follows_its_files_and_modules(tmp_path):
    sys.path.append(str(tmp_path))
    (tmp_path / "notebook_helpers.py").write_text("C = {'a': 1}")
    (tmp_path / "w.json").write_text("1")
    value = "json.loads(FILE.read_text()) * notebook_helpers.C['a']"
    text = source(value, "import notebook_helpers\nFILE = Path('w.json')")
    found = [in_notebook(text)]
    (tmp_path / "w.json").write_text("2")
    found.append(in_notebook(text))
    sys.modules["notebook_helpers"].C["a"] = 2
    assert len({*found, in_notebook(text)}) == 3


@pytest.mark.parametrize(
    ("before", "step"),
    [
        ("LOG = []", "LOG.append(1)"),
        ("LOG = collections.defaultdict(list)", "LOG[self.clock.task].append(1)"),
        ("LOG = {'n': 0}", "LOG['n'] += 1"),
        ("n = 0", "global n; n += 1"),
        ("LOG = Path('log.txt')", "with open(LOG, 'a') as file: file.write('x')"),
        ("OUT = Path('out'); OUT.mkdir(exist_ok=True)", "torch.save(1, OUT / f'{self.clock.task}.pt')"),
    ],
)
@pytest.mark.parametrize("place", ["notebook", "file"])
def test_a_log_is_no_edit(tiny, tmp_path, before, step, place):
    text = source(before=before, step=step)
    (tmp_path / "mine.py").write_text(text)
    in_notebook(text) if place == "notebook" else plugins.load("mine.py")
    run = ccl.train(tiny("mine"))
    plugins.reload()
    assert find(Experiment(tiny("mine"))) == run


def test_a_run_that_filled_a_global_cache_opens_but_is_not_reused(tiny):
    in_notebook(source("len(SEEN) ** 0", "SEEN = set()", step="SEEN.add(self.clock.task)"))
    run = ccl.train(tiny("mine"))
    assert METHODS.can_resume(METHODS["mine"], run.manifest.revision) and find(Experiment(tiny("mine"))) is None


HERE = "HERE = Path(__file__).parent\n"
FILES = [
    ("from kit import W", "W", {"kit/__init__.py": "W = 7"}),
    ("from kit import W", "W", {"kit/__init__.py": "from .deep.w import W", "kit/deep/w.py": "W = 7"}),
    ("from kit import w", "w.W", {"kit/w.py": "W = 7"}),
    ("import kit.w", "kit.w.W", {"kit/w.py": "from other import W", "other.py": "W = 7"}),
    ("def f():\n    from kit.w import W\n    return W", "f()", {"kit/w.py": "W = 7"}),
    ("w = importlib.import_module('kit.' + 'w'.lower())", "w.W", {"kit/w.py": "W = 7"}),
    (HERE + "sys.path.append(str(HERE / 'lib'))\nfrom far import W", "W", {"lib/far.py": "W = 7"}),
    (HERE + "W = json.loads((HERE / 'w.json').read_text())", "W", {"w.json": "7"}),
    (HERE, "float(np.loadtxt(HERE / 'data' / 'w.txt'))", {"data/w.txt": "7"}),
    (HERE, "int(open(HERE / f'w{len(HERE.name) * 0}.txt').read())", {"w0.txt": "7"}),
    (HERE, "sum(int(p.read_text()) for p in (HERE / 'data').iterdir())", {"data/a": "7"}),
    ("", "int(Path(__file__).with_suffix('.cfg').read_text())", {"mine.cfg": "7"}),
    ("from kit import W", "W", {"kit/__init__.py": "W = int(open(__path__[0] + '/w.txt').read())", "kit/w.txt": "7"}),
]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        os.utime(folder / name, (1e9, 1e9))  # as if edited within one second
    return folder / "mine.py"


@pytest.mark.parametrize(("before", "value", "files"), FILES)
def test_a_plug_in_follows_the_files_beside_it(tmp_path, unload, before, value, files):
    def load(folder, files):
        (method,) = plugins.load(write(tmp_path / folder, {"mine.py": text} | files))
        return METHODS.revision(method), method.weight()

    text = source(before=before, member=f"weight = staticmethod(lambda: {value})")
    first, weight = load("a", files)
    assert (first, 7) == (first, weight) == load("a", {"notes.md": "unrelated", "script.py": "x = 1"})
    edited, weight = load("a", {name: content.replace("7", "8") for name, content in files.items()})
    assert weight == 8 and edited != first
    assert METHODS.can_open(METHODS["mine"], first) and not METHODS.can_resume(METHODS["mine"], first)
    unload()
    sys.path[:] = [folder for folder in sys.path if not folder.startswith(str(tmp_path))]
    assert load("moved", files) == (first, 7)


def test_each_edit_to_a_data_file_counts_even_before_the_plug_in_is_loaded_again(tmp_path):
    (method,) = plugins.load(write(tmp_path, {"mine.py": source("int(open('w.txt').read())"), "w.txt": "1"}))
    found = [write(tmp_path, {"w.txt": text}) and METHODS.revision(method) for text in "1231"]
    assert found[0] == found[3] and len(set(found)) == 3


def test_a_worker_trains_a_plug_in_with_a_package_unless_that_was_edited_meanwhile(tmp_path, tiny):
    plugins.load(write(tmp_path, {"mine.py": source("W", "from kit import W"), "kit/__init__.py": "W = 1"}))
    first, second = (find_or_create(Experiment(tiny("mine", seed=seed)))[0] for seed in (0, 1))
    with JobQueue(Processes(), workers=1) as queue:
        queue.train_all([first])
        write(tmp_path, {"kit/__init__.py": "W = 2"})
        queue.train_all([second])
    assert (first.status, second.status) == ("finished", "failed")
