"""Files that release 0.1 read in another way than we do.

Its `watch --once` made reread.db of each file in inputs/reread, and then took a deletion of the
two tweets that start with "Gone", under the ids that it had given them.
"""

from pathlib import Path

from tests.files.test_reader import read
from tests.stored.released import INPUTS, unpacked
from tests.support import moodwire


def test_a_replay_adds_nothing_and_revives_nothing():
    Path(".moodwire").mkdir()
    Path(".moodwire/moodwire.db").write_bytes(unpacked("format-2/reread.db"))
    done = moodwire("watch", INPUTS / "reread", "--once", port=0, model="vader")
    assert done.stderr.endswith(" INFO 18 repeated, 2 deleted\n")


def test_rows_that_were_alike_only_to_that_release_are_kept_apart(ledger):
    files = [f"content,published,by.handle\nLate,2024-03-0{n},user{n}\n" for n in (1, 2)]
    first, second = read(ledger, *files)
    assert first.other_ids == second.other_ids != ()
    assert {first.id, first.alias}.isdisjoint(second.ids)
