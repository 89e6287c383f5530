"""Finds the examples on a page of the docs, and runs them as a reader would: in order, in one folder.

A fence's language says what is done with it. `sh`, `python` and `pycon` are run, and `toml` and `json` are parsed.
After the language may come one of:

    file=NAME    the block is written to that file
    background   the command keeps running until the end of the page, and must then stop cleanly
    manual       it cannot run in a test, so only the flags of its `firstlight` commands are checked
"""

import doctest
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
import tomllib
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import click
import orjson

from firstlight.cli.main import cli
from scripts.kafka import free_port

BROKER, HTTP = "(?:localhost|127.0.0.1):9092", "(?:localhost|127.0.0.1):8080"
_FENCE = re.compile(r"^( *)```(\S*) *(.*)\n((?:.*\n)*?)\1```$", re.MULTILINE)
_ADDRESS = re.compile(r"(?<=://)[^\s/\"']+|(?:[a-zA-Z][\w.-]*|\d+(?:\.\d+){3}):\d{4,5}\b")
_PATIENCE_S = 300  # the first command on a machine compiles the kernels


class Example(NamedTuple):
    place: str
    language: str
    mark: str
    text: str


def examples_in(page):
    text = page.read_text(encoding="utf-8")
    return [
        Example(
            f"{page.name}:{text[: fence.start()].count(os.linesep) + 1}", *fence.group(2, 3), textwrap.dedent(fence[4])
        )
        for fence in _FENCE.finditer(text)
    ]


class Reader(ExitStack):
    """Works in the current folder. The usual addresses of the broker and of `--http` become the test's own."""

    def __init__(self, broker=None):
        super().__init__()
        self._http = f"127.0.0.1:{free_port()}"
        self._broker, self._names = broker, {"__name__": "__main__"}
        Path(".curlrc").write_text('fail\nnoproxy = "*"\n')
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self._environment = os.environ | {"PATH": path, "CURL_HOME": str(Path.cwd())}

    def follow(self, example):
        place, language, mark, text = example
        if language == "toml":
            tomllib.loads(text)
        elif language == "json":
            orjson.loads(text)

        if mark.startswith("file="):
            Path(mark.removeprefix("file=")).write_text(self._readdressed(place, text), encoding="utf-8")
        elif (language, mark) == ("sh", "manual"):
            _check_flags(text)
        elif (language, mark) == ("sh", "background"):
            self.enter_context(self._in_background(place, text))
        elif (language, mark) == ("sh", ""):
            with self._started(place, text) as (process, said):
                assert process.wait(_PATIENCE_S) == 0, f"{place} failed:\n{said()}"
        elif (language, mark) == ("python", ""):
            exec(compile(self._readdressed(place, text), place, "exec"), self._names)
        elif (language, mark) == ("pycon", ""):
            session = doctest.DocTestParser().get_doctest(self._readdressed(place, text), self._names, place, None, 0)
            runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
            assert not runner.run(session, clear_globs=False).failed, f"{place} printed something else"
            self._names |= session.globs
        else:
            assert language in ("text", "toml", "json", "csv", "mermaid") and not mark, f"{place} would not be tested"

    def _readdressed(self, place, text):
        text = re.sub(HTTP, self._http, re.sub(BROKER, self._broker or r"\g<0>", text))
        others = set(_ADDRESS.findall(re.sub(r"(?m)(^| )#.*", "", text))) - {self._http, self._broker}
        assert not others, f"{place} names {others}, which the test does not run; mark it `manual`"
        return text

    @contextmanager
    def _started(self, place, text):
        for config in map(Path, re.findall(r"configs/\S+\.toml", text)):
            config.write_text(self._readdressed(place, config.read_text(encoding="utf-8")), encoding="utf-8")
        # The trap keeps the shell alive to report how its command took SIGTERM.
        script = f"set -euo pipefail; trap : TERM\n{self._readdressed(place, text)}"
        environment = self._environment | ({"FIRSTLIGHT_HTTP": self._http} if "--live" in text else {})
        with tempfile.NamedTemporaryFile() as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(["bash", "-c", script], env=environment, process_group=0, **streams)
            try:
                yield process, lambda: Path(output.name).read_text(errors="replace")
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()

    @contextmanager
    def _in_background(self, place, text):
        is_ours, deadline = "firstlight" in text, time.monotonic() + _PATIENCE_S
        with self._started(place, text) as (process, said):
            while not re.search("Caught up|Playing" if is_ours else ".", said()):
                assert process.poll() is None and time.monotonic() < deadline, f"{place} did not start:\n{said()}"
                time.sleep(0.05)
            yield
            assert process.poll() is None, f"{place} did not keep running:\n{said()}"
            os.killpg(process.pid, signal.SIGTERM)
            assert process.wait(60) == 0 or not is_ours, f"{place} did not stop cleanly:\n{said()}"


def _check_flags(script):
    for line in re.findall(r"(?m)(?:^|[ /])firstlight +([a-z][^|&;<>\n]*)", script.replace("\\\n", " ")):
        name, *words = shlex.split(line, comments=True)
        command = cli.get_command(click.Context(cli), name)
        assert command, f"there is no command {name}"
        command.make_context(name, words)
