"""Korean joins its particles to the word before them, so a name seldom stands alone.

They are a closed class. Taking any ending instead would find Toss (토스) in toast (토스트).
"""

import re

_CASES = "이 가 께서 을 를 의 에 에서 서 에게 한테 께 로 으로 써 와 과 랑 하고 처럼 같이 보다 만큼"
_OTHERS = "은 는 도 만 뿐 밖에 부터 까지 마다 조차 마저 나 라도 든 든지 대로 요 들 님 측 엔 선 론"
_COPULA = "다 야 냐 네 죠 지만 니까 라 라고 라는 라서 란 면 고 며 예요 에요 인 인가 인데 임 입니다"
_PAST = "[였었]..?.?"
_LAUGHTER = "[\u1100-\u1175]+"  # single letters, as in ㅋㅋ and ㅠㅠ, once they are normalised
_PARTS = "|".join(f"{_CASES} {_OTHERS} {_COPULA} {_PAST}".split())
_ENDING = re.compile(f"(?:{_PARTS}){{0,3}}(?:{_LAUGHTER})?")
_HANGUL = re.compile("[가-힣\u1100-\u1175]")
_LONGEST_ENDING = 12


def without_particles(word: str) -> list[str]:
    """Each shorter word that this one could be, with up to three particles after it.

    >>> without_particles("쿠팡에서도"), without_particles("토스트")
    (['쿠팡', '쿠팡에', '쿠팡에서'], [])
    """
    if not _HANGUL.match(word[-1]):
        return []
    ends = range(max(1, len(word) - _LONGEST_ENDING), len(word))
    return [word[:end] for end in ends if _ENDING.fullmatch(word, end)]
