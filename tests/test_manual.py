"""The manual's commands and programs, and the examples in --help."""

import csv
import inspect
import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest
import typer

from moodwire.cli.app import app
from tests.support import generated

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = typer.main.get_command(app).commands
# Others need a server, a live source or hours. Their own tests run them; here they must parse.
RUNNABLE = ("label", "shifts", "export", "evaluate", "train")


def blocks(language):
    for page in PAGES:
        yield from re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands_in(text):
    lines = re.findall(r"^\s*(?:Example: )?moodwire (.*)", text, re.MULTILINE)
    return [shlex.split(line.removesuffix("&"), comments=True) for line in lines]


def run(*arguments):
    assert not app(list(arguments), standalone_mode=False)


@pytest.fixture
def files():
    """What the manual's reader has at hand. The commands run here, and may set signal handlers."""
    with Path("tweets.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, ["id", "text", "author", "created_at", "reply_to_id", "label"])
        table.writeheader()
        for row in generated(80):
            table.writerow(row | {"label": "positive" if "love" in row["text"] else "negative"})
    for name in ("march.csv", "checked.csv"):
        shutil.copy("tweets.csv", name)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


def test_every_command_has_an_example_and_all_examples_parse():
    helps = {name: commands_in(inspect.cleandoc(c.help)) for name, c in COMMANDS.items()}
    assert [name for name, found in helps.items() if not found] == []
    written = [command for block in blocks("sh") for command in commands_in(block)]
    assert len(written) > 10
    for name, *arguments in written + [found[0] for found in helps.values()]:
        COMMANDS[name].make_context(name, arguments)


def test_the_manuals_commands_run(files):
    run("watch", "tweets.csv", "--once", "--port", "0", "--model", "vader")
    for command in (command for block in blocks("sh") for command in commands_in(block)):
        if command[0] == "train":  # stands for the corrections that are made on the page
            shutil.copy("tweets.csv", "corrected.csv")
            shutil.rmtree("acme-model", ignore_errors=True)
        if command[0] in RUNNABLE:
            run(*command)
    assert len(Path("labelled.csv").read_text().splitlines()) == 81
    assert Path("acme-model/card.json").exists()


def test_the_manuals_programs_run(files, capsys):
    for program in blocks("python"):
        exec(program, {})
    assert "['negative', 'negative']" in capsys.readouterr().out


def test_the_manuals_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (path or page.name)
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
