"""What the command shows of itself: its help, its models and its progress."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from mr_tbp import InputError, catalog
from mr_tbp.cli import cli
from mr_tbp.cli.messages import bar
from tests.support import mr_tbp_command

CLAIMS = Path(__file__).parents[2] / "data/claims.csv"


def shown(*arguments):
    return CliRunner().invoke(cli, arguments, catch_exceptions=False).stdout


@pytest.mark.parametrize("name", ["fit", "predict", "stream"])
def test_help_has_every_option_once_under_a_heading(name):
    text = shown(name, "--help")
    listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE)
    options = [option.opts[-1] for option in cli.get_command(None, name).params if option.opts[0][0] == "-"]
    refused = {"--wide", "--sheet", "--order", "--worker-per", "--ignore-gold"} if name == "stream" else set()
    assert sorted(listed) == sorted({*options, "--help"} - refused)
    assert "--worker " in text.partition("Reading the claims:")[2].partition("\n\n")[0]


def test_a_models_page_has_its_settings_and_inputs():
    assert re.search(r"prior=0.2 +Claims added to each cell", shown("models", "dawid-skene"))
    assert "--task-text" in shown("models", "faitcrowd")
    assert "no settings" in shown("models", "median")
    assert all(shown("models", name).startswith(name) for name in catalog.MODELS)
    with pytest.raises(InputError, match="there is no model 'best'"):
        shown("models", "best")


def test_the_bar():
    assert bar(0.25, 61.5, "Round 2") == "[######------------------]  25% 1:01 Round 2"


def test_a_terminal_gets_a_bar_for_each_step_and_a_pipe_none(tmp_path):
    ours, theirs = pty.openpty()
    text = b""
    with subprocess.Popen([sys.executable, "-m", "mr_tbp", "fit", CLAIMS, "-o", tmp_path], stderr=theirs):
        os.close(theirs)
        with suppress(OSError):  # How Linux tells of the end.
            while more := os.read(ours, 4096):
                text += more
    os.close(ours)
    for step in "Reading claims.csv", r"Round \d+: change \S+", "Finding the truths":
        assert re.search(rf"\[#+\] 100% \d+:\d\d {step}\r\x1b\[K", text.decode())
    assert "[#" not in mr_tbp_command("fit", CLAIMS, "-o", tmp_path).stderr
