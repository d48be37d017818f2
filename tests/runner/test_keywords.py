from functools import partial

import pytest

import ptc_contracts as ptc

from support import pay, shop


@pytest.mark.parametrize("name", ["run", "stream", "resume"])
def test_a_misspelt_option_is_a_ptc_error_that_names_the_right_one(name):
    begin = partial(getattr(ptc, name), "one" if name == "resume" else shop(pay()))
    with pytest.raises(ptc.PtcError, match="no option 'jornal'; did you mean `journal`") as caught:
        begin(jornal="runs.db")
    assert isinstance(caught.value, TypeError)


@pytest.mark.parametrize(
    ("function", "wrong", "right"),
    [
        (ptc.load, "pth", "path"),
        (shop(pay()).guard, "modle", "model"),
        (ptc.wrap, "enforced", "enforce"),
        (ptc.verify, "contxt", "context"),
        (ptc.OpenApi, "header", "headers"),
        (ptc.McpServer, "envs", "env"),
    ],
)
def test_so_is_a_misspelt_keyword_of_any_other_entry_point(function, wrong, right):
    with pytest.raises(ptc.PtcError, match=f"no option '{wrong}'; did you mean `{right}`"):
        function(**{wrong: None})
