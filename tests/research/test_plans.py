import pytest

from ccl import UserError
from ccl.research import plans

PLAN = """\
# a comment with an accent: é
method = ["sgd", "derpp"]
buffer_size = [20, 50]
seed = [0, 1]

[set]
alpha = [0.1, 0.3]
"""


def read(tmp_path, content):
    (tmp_path / "plan.toml").write_bytes(content.encode() if isinstance(content, str) else content)
    return plans.read(tmp_path / "plan.toml")


def test_each_method_takes_the_lists_that_apply_to_it(tmp_path):
    configs = read(tmp_path, PLAN).configs
    assert [(c.buffer_size, c.seed) for c in configs if c.method == "sgd"] == [(0, 0), (0, 1)]
    assert len({(c.buffer_size, c.seed, c.params["alpha"]) for c in configs[2:]}) == len(configs[2:]) == 8


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_from_a_windows_editor_is_the_same_plan(tmp_path, encoding):
    assert read(tmp_path, PLAN.replace("\n", "\r\n").encode(encoding)) == read(tmp_path, PLAN)


def test_three_decimals_are_a_fraction_where_one_fits(tmp_path):
    assert read(tmp_path, "lr = 0.025").configs[0].params["lr"] == 0.025


def test_a_relative_path_starts_from_the_plan(tmp_path, awkward_data):
    assert read(tmp_path, f"dataset = '.\\{awkward_data.name}'").configs[0].dataset == str(awkward_data)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("bufer_size = 50", "'bufer_size'. Did you mean 'buffer_size'"),
        ("buffer-size = 50", "Did you mean 'buffer_size'"),
        ('method = "er"\nalpha = 1', "No method in the plan has 'alpha'"),
        ('method = ["er", "derp"]', "Did you mean 'derpp'"),
        ("seed = [0, -1]", "seed cannot be -1"),
        ("buffer_size = 1.000", "buffer_size cannot be 1.000"),
        ("buffer_size = [200, 2.500]", "may or may not mark thousands"),
        ("", "holds no settings"),
        ("seed = []", "is empty"),
        ("epochs = true", "epochs cannot be True"),
        ('dataset = "C:\\data\\x"', "backslash is an escape"),
        (PLAN.encode("cp1252"), "Save it as UTF-8"),
        (f"seed = {list(range(100))}\nbuffer_size = {list(range(100))}", "10,000 runs; the limit is 1,000"),
        ("select = true", "nothing to choose"),
    ],
)
def test_a_mistake_is_named_before_anything_trains(tmp_path, home, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)
    assert not home.exists()


def test_a_block_pairs_settings_with_its_methods(tmp_path):
    blocks = 'epochs = 2\n[[runs]]\nmethod = "er"\nepochs = 6\nlr = [0.1, 0.2]\n[[runs]]\nmethod = "ccl"\nlr = 0.3'
    found = [(c.method, c.epochs, c.params["lr"]) for c in read(tmp_path, blocks).configs]
    assert found == [("er", 6, 0.1), ("er", 6, 0.2), ("ccl", 2, 0.3)]
