"""Labelling on further cores gives what one core gives."""

import subprocess
import sys
from contextlib import closing

import pytest

from moodwire import wiring
from moodwire.model.serving.vader import VaderScorer
from moodwire.records import InContext, Post
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline import helpers
from moodwire.streams.pipeline.windows import ContextBuilder, batches_of
from tests.support import eventually, generated

BRANDS = Brands(
    {"Acme": "acme OR @acme_shop", "Target": "", "Orbit": ""},
    ["user3"],
    topics={"late": "late OR delay*"},
    accounts={"Acme": {"user4": True}},
    counted=["tickers"],
    renamed={"Zenith": "Orbit"},
)
ENDINGS = ["Acme", "right on target", "Zenith is late", "$A $B $C $D Acme", "schon wieder kaputt"]


@pytest.fixture(scope="module")
def batches():
    posts = [
        Post(str(n), f"{row['text']} {ENDINGS[n % 6 % 5]}", f"user{n % 50}", None, str(n // 3 * 2))
        for n, row in enumerate(generated(6 * 512))
    ]
    return list(batches_of(posts, 512, ContextBuilder(1000, BRANDS.named_in_context)))


@pytest.fixture(scope="module")
def on_one_core(batches):
    return list(wiring.open_labelling("default", None, "onnx").each(batches, BRANDS))


@pytest.fixture
def labelling():
    found = wiring.open_labelling("default", None, "onnx", cores=3)
    found.helpers.expect(helpers.BACKLOG)
    eventually(lambda: found.helpers._running[0].unanswered == 0)
    yield found
    found.close()


def test_a_helper_gives_the_same_results_and_ends_with_the_backlog(
    labelling, batches, on_one_core, caplog
):
    (helper,) = labelling.helpers._running
    asked, ask = [], helper.ask
    helper.ask = lambda request: asked.append(request) or ask(request)
    assert list(labelling.each(batches, BRANDS)) == on_one_core
    assert len(asked) >= 2
    assert not caplog.text
    assert helper._process.returncode is not None


def test_the_batches_of_a_helper_that_is_killed_are_labelled_again(
    labelling, batches, on_one_core, caplog
):
    def killing():
        yield from batches[:2]
        labelling.helpers._running[0]._process.kill()
        yield from batches[2:]

    assert list(labelling.each(killing(), BRANDS)) == on_one_core
    assert "labelled again" in caplog.text


def test_a_helper_switches_the_same_languages_and_is_not_given_a_scorer_of_the_users():
    def on_three_cores(languages):
        return wiring.open_labelling("default", languages, "onnx", cores=3)

    labelling = on_three_cores({"de": "off"})
    labelling.helpers.expect(helpers.BACKLOG)
    german = [InContext(Post("1", "Der Wasserkocher ist schon wieder kaputt", lang="de"))] * 512
    with closing(labelling):
        eventually(lambda: labelling.helpers._running[0].unanswered == 0)
        results = labelling.helpers.offer(german, BRANDS)()
    assert {result.reason for result in results} == {"no model reads de"}
    assert on_three_cores({"de": VaderScorer()}).helpers is None


@pytest.mark.parametrize(("posts", "cores"), [(helpers.BACKLOG - 1, 8), (helpers.BACKLOG, 2)])
def test_neither_a_small_input_nor_two_cores_start_a_helper(posts, cores):
    found = helpers.Helpers(print, cores)
    found.expect(posts)
    assert found.room == 0


def test_a_script_without_a_main_guard_runs_once_and_leaves_no_process(tmp_path):
    script = """
import os, moodwire
from moodwire.streams.pipeline import helpers
helpers.BACKLOG = 10
print(len(moodwire.label([f"fine {n}" for n in range(600)], model="vader", cores=3)), flush=True)
try:
    os.wait()
except ChildProcessError:
    print("alone")
"""
    (tmp_path / "script.py").write_text(script)
    said = subprocess.check_output([sys.executable, "script.py"], text=True)
    assert said == "600\nalone\n"
