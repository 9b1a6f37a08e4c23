"""Reads a text as English words, and knows which of them can be a subject."""

import functools
import itertools
from typing import NamedTuple

from Stemmer import Stemmer

from moodwire.text.wording import excerpt
from moodwire.text.words import words_in

# Grammar, chatter and verdicts. They say that something was bad, and not what it was.
_EMPTY = """
a able about above absolute absolutely across actual actually af after again against ago ah ahead
ain't aint all allow almost alone along already also although always am amazing amp an and angry
annoy annoying another any anybody anymore anyone anything anyway anywhere appalling apparently
appreciate are aren't around as ask at attempt away awesome awful b b4 back bad bc be beautiful
became because become been before behind being believe best better between beyond big bit both
brilliant bring bro btw but by came can can't cannot cant cause certainly cheers clearly come
complete completely congrats cool could couldn't crap crazy currently cuz damn day dear definitely
despite did didn't didnt different disappoint disappointment disgrace disgraceful disgusting dm do
does doesn't doesnt doing don't done dont down dude due dumb during each eight either else end enjoy
enough entire especially etc even ever every everybody everyone everything exactly excellent
exceptional excited expect extremely fab fabulous fact fail fantastic far favorite favourite feel
felt few ffs figure finally find fine first five fml folks for forward found four friday from
frustrate frustration fuck fun gave get gets getting give given glad go god goes going gone gonna
good got gotta gotten grateful great guess guy had hadn't haha half happen happy hard has hasn't
hate have haven't having he he's hear heard hell hello her here here's hey hi him his honestly hope
hopefully horrendous horrible hour how however hr hrs huge i i'd i'll i'm i've idea if im
immediately impress in incredible incredibly instead into is isn't isnt issue it it'll it's its ive
joke just keep kept kind kinda knew know kudos last least leave left less let let's like lil
literally little lmao lol look lot love lovely mad made major make making man many matter may maybe
me mean might min mine mins minute monday month more morning most much multiple must my myself
nearly need needed neither never new next nice night nine no nobody none nope nor not nothing now
obviously of off oh ok okay omg on once one only onto or other our ours out outstanding over own
past pathetic people per perfect perhaps person piss pissed please pls plus plz pm point poor
possible ppl pretty probably problem put quite rather re real really reason receive retweet
ridiculous right rn rt sad said same saturday saw say sec second see seem seen send sent serious
seriously seven several shame she she's shit shitty shocking should shouldn't shout shoutout show
simply since situation six smh so some somebody someone something sometimes somewhere soon sorry
sound start still stop stuff stupid such suck sunday super superb suppose sure take taken talk tell
ten terrible than thank thanks thankyou that that's thats the their them then there there's these
they they'd they'll they're they've thing think third this tho those though thought three through
thru thursday thx til till time to today told tomorrow tonight too took total totally true truly try
tuesday tweet twice twitter two u ugh unacceptable unbelievable under understand unfortunately
unhappy unless until up upon upset ur us use used useless using very via vs w wanna want was wasn't
way we we'd we'll we're we've wednesday week well went were weren't what what's whatever whats when
where where's whether which while who who's whole why will wish with within without won't wonder
wonderful wont worse worst would wouldn't wow wrong wtf y'all ya yay yeah year yep yes yesterday yet
yo you you'd you'll you're you've your youre yours yourself
"""
_MOST_LETTERS = 20  # so that three words can still name a topic


class Word(NamedTuple):
    spelling: str  # in small letters, with a tag's sign
    root: str  # what its forms have in common
    is_subject: bool = False


BREAK = Word("", "")  # between clauses
_HANDLE, _NUMBER = Word("@", "@"), Word("0", "0")


def read(text: str) -> list[Word]:
    """With a break at each end, and at each mark.

    >>> [word.root for word in read("@Acme my batteries died, so bad! #Refunds") if word.is_subject]
    ['batteri', 'die', 'refund']
    """
    return [BREAK, *itertools.chain.from_iterable(map(_read_piece, excerpt(text).split())), BREAK]


@functools.lru_cache(50_000)
def _read_piece(piece: str) -> tuple[Word, ...]:
    words, done = [], 0
    for written, start, end in words_in(piece):
        if piece[done:start] not in ("", "-"):
            words.append(BREAK)
        words.append(_word(written.casefold()))
        done = end
    return (*words, BREAK) if piece[done:] else tuple(words)


@functools.lru_cache(50_000)
def _word(spelling: str) -> Word:
    letters = spelling.removeprefix("#")
    if letters[0] == "@":
        return _HANDLE
    if not letters[0].isalpha():
        return _NUMBER if letters[-1].isalnum() else BREAK
    root = _root_of(letters)
    return Word(spelling, root, 1 < len(letters) <= _MOST_LETTERS and root not in _EMPTY_ROOTS)


def _root_of(word: str) -> str:
    return str(Stemmer("english", 0).stemWord(word))  # no two threads may share a stemmer


_EMPTY_ROOTS = frozenset(map(_root_of, _EMPTY.split()))
