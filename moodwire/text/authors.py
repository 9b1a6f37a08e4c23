"""Names that a site shows in place of many different authors."""

import functools
import re

# Each of these is a stand-in by itself.
_NOBODY = (
    "anonymous anonym anonyme anónimo anônimo anonimo anoniem anonim anonimowy аноним 匿名 익명 "
    "deleted removed unknown guest gast invité invitado ospite гость someone n/a none null"
)
# These also stand beside any site's name, as in "A Google user".
_USER = (
    "user nutzer nutzerin benutzer utilisateur usuario usuário utilizador utente gebruiker "
    "användare bruker bruger käyttäjä użytkownik uživatel kullanıcı kullanıcısı pengguna "
    "пользователь користувач مستخدم उपयोगकर्ता 사용자"
)
# One person may sign as "Angry Customer", so these stand only beside the words after them.
_CUSTOMER = "customer member reviewer buyer shopper kunde client cliente klant покупатель"
_BESIDE = "a an un ein de da d'amazon amazon kindle facebook google verified valued anonymous"
_WHOLE_NAMES = frozenset(f"{_NOBODY} {_USER} {_CUSTOMER}".split())
_USERS, _CUSTOMERS = frozenset(_USER.split()), frozenset(_CUSTOMER.split())
_QUALIFIERS = frozenset(_BESIDE.split())
_UNSPACED = re.compile("ユーザー$|カスタマー$|用户$|用戶$|使用者$|^ผู้ใช้|^người dùng")


def is_stand_in(name: str) -> bool:
    """Whether the name stands for anyone. A handle, or a name with a number, is one person's.

    >>> [is_stand_in(name) for name in ("A Google user", "Amazon Customer", "[deleted]")]
    [True, True, True]
    >>> [is_stand_in(name) for name in ("Angry Customer", "User 4711", "power_user")]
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
    words = set(re.split(r"[\s-]+", name))
    if words & _CUSTOMERS or " " not in name:  # A handle may be "linux-user".
        return bool(words - _QUALIFIERS) and words <= _CUSTOMERS | _USERS | _QUALIFIERS
    return bool(words & _USERS) and not re.search(r"[\d_.@]", name)
