import os
import subprocess
import sys

from support import ROOT


def test_the_main_table_comes_out_and_every_arm_gives_the_right_answer():
    words = [sys.executable, ROOT / "tests/bench/run.py", "main", "--quick"]
    lines = subprocess.run(words, check=True, capture_output=True, encoding="utf-8").stdout.splitlines()
    assert [line.count(" ms |") for line in lines if line.startswith("| 10 ")] == [2]


def test_every_order_is_paid_under_each_rule_and_after_a_resume():
    words = [sys.executable, ROOT / "tests/bench/run.py", "writes", "resume", "--quick"]
    printed = subprocess.run(
        words, check=True, capture_output=True, encoding="utf-8", env=os.environ | {"PYTHONUTF8": "1"}
    ).stdout
    assert printed.count(" µs |") == 16


def test_the_local_runtime_takes_one_request_where_the_hosted_one_takes_one_for_each_pause():
    words = [sys.executable, ROOT / "tests/bench/run.py", "runtimes", "concurrent", "--quick"]
    printed = subprocess.run(words, check=True, capture_output=True, encoding="utf-8").stdout
    assert "| 10 calls in sequence | 11 | 1 |" in printed
