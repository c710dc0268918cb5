import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
DRAW_A_LESSON = """
import pathlib, runpy, ccl
from streamlit.testing.v1 import AppTest
folder = pathlib.Path(ccl.__file__).parent / "_web" / "app"
runpy.run_path(str(folder / "main.py"))  # the entry point, which has to find the rest
app = AppTest.from_file(str(folder / "frame.py"), default_timeout=90).run()
del app.session_state[__import__("app.page_state").page_state.PAGE_ON_SHOW]
app.query_params["lesson"] = "replay"
assert not app.switch_page("../pages/course.py").run().exception
print(app.subheader[0].value, __import__("app").__file__)
"""


def test_the_wheel_adds_only_ccl_and_carries_the_app(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        assert {name.split("/")[0] for name in archive.namelist() if ".dist-info/" not in name} == {"ccl"}
        archive.extractall(site := tmp_path / "site")
    environment = os.environ | {"PYTHONPATH": str(site)}
    printed = subprocess.check_output([sys.executable, "-c", DRAW_A_LESSON], cwd=tmp_path, env=environment, text=True)
    assert printed.startswith("Keep a few") and str(site) in printed
