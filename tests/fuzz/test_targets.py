import pytest
from fuzz.targets import TARGETS, seeds


@pytest.mark.parametrize("name", TARGETS)
def test_a_reader_survives_its_seeds_cut_short(name):
    texts = seeds(TARGETS[name])
    assert texts
    for text in texts:
        for length in (len(text) // 3, len(text) // 2, len(text)):
            TARGETS[name](text[:length])
