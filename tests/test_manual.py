"""The manual's commands and programs, and the examples in --help."""

import csv
import inspect
import json
import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest
import typer

import moodwire
from moodwire.cli.app import app
from moodwire.records import LABELS
from tests import walkthrough
from tests.notices.standins import MailServer
from tests.outside import Receiver
from tests.support import eventually, fetch, generated

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = typer.main.get_command(app).commands
# Others need a server, a live source or hours. Their own tests run them; here they must parse.
RUNNABLE = ("label", "shifts", "export", "backup", "report", "evaluate", "train", "relabel")


def blocks(language):
    for page in PAGES:
        yield from re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands_in(text):
    lines = re.findall(r"^\s*(?:Example: )?moodwire (.*)", text, re.MULTILINE)
    return [[word for word in shlex.split(line, comments=True) if word != "&"] for line in lines]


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


def correct_on_the_page(background, count):
    """Watch tweets.csv, and change the labels of `count` tweets. Returns the new labels by id."""
    watch = background("watch", "tweets.csv", port=0, model="vader")

    def feed():
        results = watch.listed()
        return len(results) == 80 and results

    corrections = {
        result["id"]: "negative" if result["label"] == "positive" else "positive"
        for result in eventually(feed)[:count]
    }
    for id, label in corrections.items():
        fetch(f"{watch.address}/api/correction", {"id": id, "label": label})
    assert watch.stop() == 0
    return corrections


@pytest.mark.slow
def test_the_manuals_commands_run(files, background):
    corrections, trained_on = correct_on_the_page(background, 20), []
    for command in (command for block in blocks("sh") for command in commands_in(block)):
        if command[0] == "train":  # each makes a model of this name
            shutil.rmtree("acme-model", ignore_errors=True)
            command += ["--epochs", "1"]
        if command[0] in RUNNABLE and "--cluster" not in command:
            run(*command)
        if command[0] == "train":
            trained_on.append(json.loads(Path("acme-model/card.json").read_text())["data"][-1])
    assert len(Path("labelled.csv").read_text().splitlines()) == 81
    run("export", "--corrected", "--output", "corrected.csv")
    with Path("corrected.csv").open(encoding="utf-8-sig", newline="") as file:
        assert {row["id"]: row["label"] for row in csv.DictReader(file)} == corrections
    assert {"corrections", "checked.csv"} <= set(trained_on)


@pytest.mark.slow
def test_the_tutorial_and_the_guides_show_what_their_commands_print(tmp_path):
    with Receiver() as slack, MailServer() as mail:
        reader = walkthrough.Reader(tmp_path, slack, mail)
        for page in (path.read_text() for path in walkthrough.PAGES):
            pairs = zip(*map(walkthrough.outputs, (page, reader.follow(page))), strict=True)
            for shown, real in pairs:
                renewal = f"to renew the pages, run python -m tests.walkthrough\n{real}"
                assert walkthrough.likeness(shown, real) >= 0.8, renewal
    # What the pages' own words say.
    test, alert = mail.mails
    assert "test notice" in test["subject"]
    assert alert["subject"].startswith("Kettleworks: the negative share rose")
    assert "leak" in alert.get_body(["plain"]).get_content()
    assert [alert["subject"] in json.dumps(body) for body in slack.bodies] == [False, True]
    assert "Answer first" in Path("week.html").read_text()
    with Path("labelled.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["excluded_Comet"] for row in rows if " comet " in row["text"]} == {"other meaning"}
    assert {row["label"] for row in rows if row["language"] == "es"} == set(LABELS)
    shifts = moodwire.Store(".moodwire").report(period="all")["shifts"]
    planted = [("Brewbird", "positive"), ("Kettleworks", "negative")]
    assert sorted((shift["brand"], shift["kind"]) for shift in shifts) == planted


def test_the_index_lists_every_page():
    index = (ROOT / "docs/README.md").read_text()
    assert [p.name for p in ROOT.glob("docs/*.md") if f"({p.name})" not in index] == ["README.md"]


def test_the_manuals_programs_run(files, capsys):
    for program in blocks("python"):
        exec(program, {})
    assert "['negative', 'negative']" in capsys.readouterr().out


def test_the_manuals_links_lead_somewhere():
    for page in [*PAGES, *ROOT.glob("benchmarks/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (path or page.name)
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
                assert anchor in anchors, (page.name, path)
