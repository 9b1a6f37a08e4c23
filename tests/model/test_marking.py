import pytest
from hypothesis import given
from hypothesis import strategies as st

from moodwire.model.text import MARKERS, TARGET, prepare, readings
from moodwire.model.tokens import Tokens

TOKENS = Tokens.of(MARKERS)


@pytest.mark.parametrize(
    ("text", "name", "read"),
    [
        ("I like Acme.", "Acme", "I like xxtarget."),
        ("Acme's desk", "Acme", "xxtarget's desk"),
        ("@Acme hello", "@Acme", "xxtarget hello"),
        ("@Acme hello", "Acme", "xxtarget hello"),
        (".@AskAcme_UK hello", "Acme", ".xxtarget hello"),
        ("buy $ACME now", "ACME", "buy xxtarget now"),
        ("so #Acme", "Acme", "so xxtarget"),
        ("so #AcmeFail", "#Acme", "so xxtarget # Fail"),
        ("so #IloveAcmeTea", "Acme", "so # Ilove xxtarget # Tea"),
        ("see https://acme.example/a b", "acme", "see xxtarget b"),
        ("😡Acme Air😡", "Acme Air", "😡 xxtarget 😡"),
        ("xxtarget and Acme", "Acme", "x target and xxtarget"),
    ],
)
def test_a_marker_takes_the_brands_place_however_it_is_written(text, name, read):
    start = text.index(name)
    (reading,) = readings(text, [[(start, start + len(name))]])
    assert prepare(reading) == read


def test_each_target_has_a_reading_in_which_the_rest_are_others():
    assert readings("A or B, A", [[(0, 1), (8, 9)], [(5, 6)]]) == [
        "xxtarget or xxother, xxtarget",
        "xxother or xxtarget, xxother",
    ]


def test_targets_may_overlap():
    assert readings("Acme Air is", [[(0, 4)], [(0, 8)]]) == ["xxtarget Air is", "xxtarget is"]


@pytest.mark.parametrize("span", [(-1, 2), (2, 2), (3, 9)])
def test_a_span_outside_the_text_is_an_error(span):
    with pytest.raises(ValueError, match="not inside a text of 4 characters"):
        readings("Acme", [[span]])


@given(st.data(), st.text("ax1_ @#$.'/:é😡", min_size=1, max_size=12))
def test_a_marker_always_reaches_the_network_as_its_own_token(data, text):
    ends = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True)
    span = ends.map(lambda pair: tuple(sorted(pair)))
    targets = data.draw(st.lists(st.lists(span, min_size=1, max_size=2), max_size=3))
    for reading in readings(text, targets):
        assert TOKENS(TARGET)[0] in TOKENS(reading), reading
