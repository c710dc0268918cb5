import pytest

import ccl
from ccl.data import uploads
from tests.data.own_samples import as_zip, filled


@pytest.mark.parametrize(("asked", "before", "after"), [({}, 20, 8), ({"buffer_size": 30}, 30, 30)])
def test_an_opened_runs_default_buffer_does_not_follow_to_other_images(visit, small, tmp_path, asked, before, after):
    photos = as_zip(tmp_path / "few.zip", filled("ash", "elm", "fir", "oak")).read_bytes()
    name = uploads.keep(uploads.LOCAL, "few.zip", photos)
    app = visit("train", run=ccl.train(ccl.RunConfig(method="er", **small, **asked)).id)
    assert app.text_input[0].value == str(before)
    assert app.selectbox[0].set_value(name).run().text_input[0].value == str(after)
