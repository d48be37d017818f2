import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import ptc_contracts as ptc

from support import HANDLERS, IDS, pay, serving, shop


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    return str(tmp_path / "runs.db") if request.param == "sqlite" else request.getfixturevalue("postgres")


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def journal(request, tmp_path):
    if request.param == "memory":
        yield ptc.MemoryJournal()
        return
    place = tmp_path / "runs.db" if request.param == "sqlite" else request.getfixturevalue("postgres")
    with closing(ptc.open_journal(place)) as journal:
        yield journal


@pytest.fixture
def sql():
    def run(place, statement, *values):
        if "://" not in str(place):
            with closing(sqlite3.connect(place)) as db, db:
                return db.execute(statement, values).fetchall()
        import psycopg

        with psycopg.connect(place, application_name="the test") as db:
            cursor = db.execute(statement.replace("?", "%s"), values) if values else db.execute(statement)
            return cursor.fetchall() if cursor.description else []

    return run


@pytest.fixture
def load_format_1(sql):
    """Fills an empty place with four runs, as release 0.1.0 stored them."""

    def load(place):
        for statement in (Path(__file__).parent / "formats/1.sql").read_text(encoding="utf-8").splitlines():
            sql(place, statement)

    return load


@pytest.fixture
def start():
    """Runs a stage whose one write needs approval."""

    def run(journal, *turns, handlers=HANDLERS, input=IDS, **options):
        with serving(*turns) as api:
            return ptc.run(shop(pay("")), input, handlers=handlers, client=api.client(), journal=journal, **options)

    return run
