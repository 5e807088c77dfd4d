"""Files of format version 2, as release 0.2.0 wrote them, keep opening with the same answers."""

import json
from pathlib import Path

import numpy as np
import pytest

from nearfit import load, save
from nearfit.persistence import archive, models

RELEASED = Path(__file__).with_name("models")
ANSWERS = json.loads((RELEASED / "answers_v2.json").read_text())


@pytest.mark.parametrize("name", ANSWERS)
def test_a_file_keeps_its_answers_even_when_saved_again(tmp_path, name):
    save(load(RELEASED / name), tmp_path / "again")
    for model in (load(RELEASED / name), load(tmp_path / "again")):
        for method, queries, options, expected in ANSWERS[name]:
            found = getattr(model, method)(queries, **options)
            np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-10, err_msg=method)


def test_every_kind_of_model_has_a_file():
    states = [archive.read_archive(RELEASED / name) for name in ANSWERS]
    assert {state.version for state in states} == {2}
    assert {state.header["kind"] for state in states} == set(models._HOMES)
