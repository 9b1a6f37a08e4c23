"""Names that a site shows in place of many different authors."""

import functools
import re

# Each is a whole name. Most also stand beside a site's name, as in "A Google user".
_NOBODY = (
    "anonymous anonym anonyme anónimo anônimo anonimo anoniem anonim anonimowy аноним 匿名 익명 "
    "deleted removed unknown guest gast invité invitado ospite гость someone n/a none null"
)
_ANYBODY = (
    "user customer member reviewer buyer shopper nutzer nutzerin benutzer kunde utilisateur client "
    "usuario usuário utilizador cliente utente gebruiker klant användare bruker bruger käyttäjä "
    "użytkownik uživatel kullanıcı kullanıcısı pengguna пользователь користувач покупатель "
    "مستخدم उपयोगकर्ता 사용자"
)
_WHOLE_NAMES = frozenset(f"{_NOBODY} {_ANYBODY}".split())
_WORDS = frozenset(f"{_ANYBODY} anonymous deleted".split())
_UNSPACED = re.compile("ユーザー$|カスタマー$|用户$|用戶$|使用者$|^ผู้ใช้|^người dùng")


def is_stand_in(name: str) -> bool:
    """Whether the name stands for anyone. A handle, or a name with a number, is one person's.

    >>> [is_stand_in(name) for name in ("A Google user", "Ein Google-Nutzer", "[deleted]")]
    [True, True, True]
    >>> [is_stand_in(name) for name in ("angry_customer", "User 4711", "Christopher Guest")]
    [False, False, False]
    """
    if name.isascii() and name.isidentifier():  # Nearly every name is a handle.
        return name.lower() in _WHOLE_NAMES
    return _is_stand_in(name)


@functools.lru_cache(1024)
def _is_stand_in(name: str) -> bool:
    name = name.casefold().strip(" []()<>")
    if name in _WHOLE_NAMES or _UNSPACED.search(name):
        return True
    is_phrase = not re.search(r"[\d_.@]", name)
    return is_phrase and not _WORDS.isdisjoint(re.split(r"[\s-]+", name))
