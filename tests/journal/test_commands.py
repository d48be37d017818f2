import json

import pytest

from ptc_contracts.cli import main, show

from support import call, charge, message


@pytest.fixture
def ptcc(place, capsys):
    def run(*words):
        assert main([*words, "--journal", place]) == 0
        return capsys.readouterr().out

    return run


def test_listing_shows_the_latest_runs_and_says_when_there_are_more(place, start, ptcc, monkeypatch):
    monkeypatch.setattr(show, "_MOST_RUNS", 2)
    start(place, [charge("a")], run_id="first")
    for run_id in ("second", "third"):
        start(place, [message("Done.")], run_id=run_id)

    def listed(*words):
        return [line.split()[0] for line in ptcc("show", *words).splitlines()[1:]]

    assert listed() == ["third", "second", "…"]
    assert (listed("--state", "completed"), listed("--state", "awaiting_approval")) == (["third", "second"], ["first"])
    assert listed("--all") == [run["run_id"] for run in json.loads(ptcc("show", "--json"))]
    assert ptcc("prune", "--older-than", "1h") == "deleted 0 runs, kept 3\n"
    assert ptcc("prune", "--older-than", "0s") == "deleted 2 runs, kept 1\n"


def test_a_long_batch_is_folded(place, start, ptcc):
    start(place, [call("price", {"id": str(n)}) for n in range(20)], [message("Done.")], run_id="one")
    assert "(--all shows them)" in ptcc("show", "one")
    assert ptcc("show", "one", "--all").count("price → ") == 20


def test_an_empty_name_is_not_taken_for_the_default(capsys):
    with pytest.raises(SystemExit):
        main(["show", "--journal", ""])
    assert "name a file or a postgresql:// URL" in capsys.readouterr().err
