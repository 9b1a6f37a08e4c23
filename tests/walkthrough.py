"""Follows the tutorial and the guides that go on from it, in one folder and on a terminal.

`python -m tests.walkthrough` renews the output that they show, and docs/sample-report.html.
"""

import difflib
import os
import pty
import re
import shlex
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.notices.standins import MailServer
from tests.outside import Receiver
from tests.support import COMMAND, environment

DOCS = Path(__file__).parents[1] / "docs"
PAGES = [DOCS / f"{name}.md" for name in ("tutorial", "brands", "alerts")]
_BLOCK = re.compile(r"```(console|sh|toml|mail)\n(.*?)```", re.DOTALL)
_VARYING = re.compile(
    r"\d{4}-\d\d-\d\d(?:[ T][\d:]+)?|\d\d:\d\d|\w{3} \d+ \w{3} \d{4}|We learnt .*|[\d.]+ .B free"
)
_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")


class Reader:
    """The pages' addresses lead to stand-ins here."""

    def __init__(self, folder, slack, mail):
        self.folder, self.slack, self.mail = folder, slack, mail

    def follow(self, page):
        """The page as it should be."""
        return _BLOCK.sub(lambda b: f"```{b[1]}\n{getattr(self, f'_{b[1]}')(b[2])}```", page)

    def _console(self, block):
        lines = re.findall(r"^\$ (.*)", block, re.MULTILINE)
        return "".join(f"$ {line}\n{self._run(line)}" for line in lines)

    def _sh(self, block):
        """Such a block shows no output. Only a `watch` that ends by itself is part of the guide."""
        for line in re.findall(r"^moodwire watch .*--once.*", block, re.MULTILINE):
            self._run(line)
        return block

    def _toml(self, block):
        """The reader copies the routes. Other settings are only examples."""

        def stand_in(line):
            if line[1].startswith("mailto"):
                return f'url = "{self.mail.url}"'
            return f'url = "{self.slack.url}"\nformat = "slack"'

        if block.startswith("[routes."):
            routes = re.sub(r'^url = "(.*)"', stand_in, block, flags=re.MULTILINE)
            (self.folder / "moodwire.toml").write_text(routes)
        return block

    def _mail(self, _):
        last = self.mail.mails[-1]
        body = last.get_body(["plain"]).get_content().replace("\r\n", "\n")
        return f"Subject: {last['subject']}\n\n{body.strip()}\n"

    def _run(self, line):
        program, *arguments = shlex.split(line)
        assert program == "moodwire", line
        screen, terminal = pty.openpty()
        # Batches that close by size alone, so that a slow machine sees no incident in two parts.
        variables = environment(port=0, batch_size=4096, batch_wait_ms=5000)
        variables |= {"TERM": "dumb", "COLUMNS": "100", "LINES": "50"}
        variables["NO_PROXY"] = variables["no_proxy"] = "127.0.0.1"
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
        process = subprocess.Popen(COMMAND + arguments, cwd=self.folder, env=variables, **streams)
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # which says that the command has closed the terminal
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert process.wait() == 0, shown.decode()
        text = re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1:8642", shown.decode())
        text = "".join(f"{line.rstrip()}\n" for line in text.strip().splitlines())
        return re.sub(r"\n\n(?!.*:\n)", "\n", text)  # a progress bar leaves an empty line


def outputs(page):
    return [block for kind, block in _BLOCK.findall(page) if kind in ("console", "mail")]


def likeness(shown, real):
    """The share of words that agree, whatever the date. Numbers agree within a tenth, or two.

    Another processor may give a few of the thousands of tweets another label.
    """
    ours, theirs = map(_words, (shown, real))
    masked = ([_NUMBER.sub("0", word) for word in words] for words in (ours, theirs))
    runs = difflib.SequenceMatcher(None, *masked, autojunk=False).get_matching_blocks()
    pairs = ((ours[a + n], theirs[b + n]) for a, b, size in runs for n in range(size))
    agreeing = sum(all(map(_is_near, *map(_numbers, pair))) for pair in pairs)
    return agreeing / max(len(ours), len(theirs))


def _words(output):
    """Lines of a log may come in any order."""
    return " ".join(sorted(_VARYING.sub("", output).splitlines())).split()


def _numbers(word):
    return [float(number.replace(",", "")) for number in _NUMBER.findall(word)]


def _is_near(one, other):
    return abs(one - other) <= max(2, one / 10)


def main():
    with tempfile.TemporaryDirectory() as folder, Receiver() as slack, MailServer() as mail:
        reader = Reader(Path(folder), slack, mail)
        for page in PAGES:
            page.write_text(reader.follow(page.read_text()))
        shutil.copy(Path(folder, "week.html"), DOCS / "sample-report.html")


if __name__ == "__main__":
    main()
