import itertools

import pytest

from ccl import RunConfig, UserError
from ccl.data import catalog
from ccl.methods import METHODS
from ccl.settings import published


@pytest.mark.parametrize("dataset", catalog.SOURCES)
def test_every_run_that_can_be_asked_for_can_be_set_beside_the_paper(dataset):
    found = set()
    for method, scenario, preset in itertools.product(METHODS, ["class", "task", "domain"], ["lecture", "paper"]):
        backbone = None if METHODS[method].from_scratch else "dinov2-small"
        try:
            config = RunConfig(dataset=dataset, method=method, scenario=scenario, backbone=backbone, preset=preset)
        except UserError:
            continue
        figures = published.beside(config)
        assert not (published.stand_ins(config) and any(figure.comparable for figure in figures))
        found |= {method} if figures else set()
    assert "l2p" not in found and ("ccl" in found) == (dataset in ("cifar10", "cifar100", "dn4il"))
    assert ("gem" in found) == dataset.startswith("mnist")


def test_a_protocol_is_not_called_the_same_where_values_stand_in():
    figure = published.beside(RunConfig(dataset="cifar100", method="cls-er", buffer_size=200, preset="paper"))[0]
    assert figure.sentence().endswith("this run differs in values that stand in for unpublished ones.")
