import sys
from argparse import Namespace

import pytest

import ptc_contracts as ptc
from ptc_contracts.cli import main
from ptc_contracts.cli.options import journal_words


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("runs.db", "runs.db"),
        ("postgresql://me:hunter2@db:5432/app", "postgresql://me@db:5432/app"),
        ("postgres://me:a:b?c#d%40@[::1]:1,db:2/app?sslmode=require", "postgres://me@[::1]:1,db:2/app?sslmode=require"),
        ("postgresql://db/app?password=x&user=me&sslpassword=y&pass%77ord=z", "postgresql://db/app?user=me"),
        ("postgresql:///app?host=/run/postgresql", "postgresql:///app?host=/run/postgresql"),
    ],
)
def test_a_printed_command_names_the_journal_without_its_password(given, shown):
    assert journal_words(Namespace(journal=given)) == ["--journal", shown]


def test_a_password_from_the_environment_is_left_there(monkeypatch):
    monkeypatch.setenv("PTCC_JOURNAL", "postgresql://me:hunter2@db/app")
    assert journal_words(Namespace(journal="postgresql://me:hunter2@db/app")) == []


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:p@hunter2@db/app",
        "postgresql://me:hunter2/x@db/app",
        "postgresql://me:hunter2%zz@db/app",
        "postgresql://me:hunter2/app",
        "postgresql://db/app?password=a&hunter2",
        "postgresql://db?password=a@hunter2",
        "postgresql://me:hunter2%ff@db/app",
        "postgresql:/me:hunter2@db/app",
        " postgresql://me:hunter2@db/app",
        "postgresql+psycopg://me:hunter2@db/app",
        "mysql://me:hunter2@db/app",
        "host=db user=me password=hunter2",
    ],
)
def test_a_malformed_url_is_neither_quoted_nor_taken_for_a_file(url, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("psycopg.connect", lambda **_: pytest.fail("it was taken for a URL"))
    with pytest.raises(ptc.JournalError, match="a URL of the form"):
        ptc.open_journal(url)
    assert main(["show", "--journal", url]) == 2
    assert "hunter2" not in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_a_missing_extra_gives_a_hint(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "ptc_contracts.journal.postgres", raising=False)
    with pytest.raises(ptc.UsageError, match=r"\[postgres\]"):
        ptc.open_journal("postgresql://db/app")
