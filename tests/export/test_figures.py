import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import pytest

from ccl.export import plots
from ccl.export.drawing import FORMATS, Drawing


def recency(*labels):
    return Drawing("Recency", "", lambda figure: plots.recency(figure, dict.fromkeys(labels, (0.4, 0.6))))


def test_labels_stay_text_whatever_the_users_own_matplotlib_settings():
    labels = [r"$\undefined{x}$", "<script>a</script>", "_50% & #1", "é Ω"]
    with matplotlib.rc_context({"text.usetex": True}):
        drawn = ElementTree.fromstring(recency(*labels, "a\0b").render("svg"))
        assert matplotlib.rcParams["text.usetex"]
    assert {*labels, "a b"} <= {text.text for text in drawn.findall(".//{*}text")}


@pytest.mark.parametrize("kind", FORMATS)
def test_threads_draw_the_same_bytes_as_one_alone(kind):
    alone = recency("$a$").render(kind)
    with ThreadPoolExecutor(3) as threads:
        assert set(threads.map(recency("$a$").render, [kind] * 3)) == {alone}
    assert b"/Type3" not in alone


def test_matplotlib_waits_until_a_figure_is_drawn():
    check = "import sys, ccl.export.plots; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
