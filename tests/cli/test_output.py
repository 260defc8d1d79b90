import io
import re
import sys
import time

import pytest

from eftsym.cli import output
from eftsym.core import progress


class Errors(io.StringIO):
    def __init__(self, terminal):
        super().__init__()
        self.isatty = lambda: terminal

    def wait_for(self, pattern):
        end = time.monotonic() + 20
        while not re.search(pattern, self.getvalue()):
            assert time.monotonic() < end, self.getvalue()
            time.sleep(0.005)


@pytest.mark.parametrize("terminal", [False, True])
def test_long_work_is_shown_whether_or_not_it_reports(monkeypatch, terminal):
    monkeypatch.setattr(sys, "stderr", errors := Errors(terminal))
    for name in ("_QUIET_SECONDS", "_LOG_INTERVAL", "_TERMINAL_INTERVAL"):
        monkeypatch.setattr(output, name, 0.01)
    with output.progress_line.shown():
        errors.wait_for(r"Working \(\d+ s\)")
        progress.report("tiles", 3, 1000)
        errors.wait_for("tiles: 3 of 1,000")
        output.warn("careful")
        progress.report("tiles", 1000, 1000)
        errors.wait_for("(?s)careful.*Working")
    shown = errors.getvalue()
    assert re.search(r" \reftsym: careful\n.* \r\Z" if terminal else r"\neftsym: careful\n.*\n\Z", shown, re.DOTALL)
    assert ("\r" in shown) == terminal
    time.sleep(0.05)
    assert errors.getvalue() == shown


def test_quick_work_shows_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", errors := Errors(True))
    with output.progress_line.shown():
        progress.report("tiles", 3, 10)
    assert not errors.getvalue()
