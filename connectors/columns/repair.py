"""Undoes what Python, R, web pages and a wrong encoding leave in a text. Sound text stays."""

import codecs
import html
import re
from contextlib import suppress
from html.parser import HTMLParser

_BYTES = re.compile(r"""b(['"])((?:\\[\\'"nrt]|\\x[0-9a-f]{2}|(?!\1)[ -\[\]-~])*)\1""")
_ENTITY = re.compile(r"&(?:amp;)*(amp|lt|gt|quot|apos|nbsp|#\d{2,6}|#[xX][0-9a-fA-F]{2,5});")
# A whole character's bytes, as Python and R write them: \xf0\x9f\x98\xa1 and <f0><9f><98><a1>.
# R on Windows writes an emoji's halves apart, and some bytes as <U+00A0>.
_BYTE_RUN = re.compile(
    r"(?:\\x[89a-f][0-9a-f]){2,}|<[c-f][0-9a-f]>(?:<(?:[89a-f][0-9a-f]|U\+00[89AB][0-9A-F])>)+"
)
_BYTE = re.compile(r"([0-9a-fA-F]{2})(?:>|(?=\\)|$)")
_R_POINT = re.compile(r"<U\+((?:000[0-9A-F]|0010)?[0-9A-F]{4}|[0-9A-F]{5})>")
# Escapes of emoji, marks and accents only, since a text may mention \u0041 or C:\users.
_PYTHON_POINTS = re.compile(
    r"(?i:\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\U0001[0-9a-fA-F]{4}"
    r"|\\u(?:2[0-7][0-9a-f]{2}|fe0f)|(?<=[A-Za-z])\\u00[c-f][0-9a-f]|\\u00[c-f][0-9a-f](?=[a-z])"
)
_BLOCK = re.compile(
    "p|div|li|[uod]l|d[dt]|h[1-6r]|t[rdh]|table|pre|blockquote|fig(?:ure|caption)"
    "|section|article|aside|header|footer"
)
_ELEMENT = (
    f"(?:{_BLOCK.pattern}|[abisuq]|br|em|strong|span|img|code|del|ins|strike|su[bp]|font|small|big"
    "|mark|cite|center|wbr|iframe|script|style|html|head|body|tbody|thead)"
)
_ATTRIBUTES = r"""(?:\s+[\w:-]+(?:=(?:"[^"<]*"|'[^'<]*'|[^\s"'<>]+))?+)*+\s*/?>"""
# A lone <b> may be talk about a tag, so it takes a closing tag, a link, an image or a line break.
_HAS_MARKUP = re.compile(rf"(?i)<(?:/{_ELEMENT}>|br ?/?>|(?:a|img) [^<>]*=|p>)")
_BEGINS_NO_TAG = re.compile(rf"(?i)<(?!/?{_ELEMENT}{_ATTRIBUTES}|!--)")
_LINE_END = re.compile(r"""(?:<br ?/?>)?\r?\n(?! *[\w-]+=["'])""")  # but not inside a tag
_BLANK_RUN = re.compile(r"[ \t\r\n\f]+")
_EDGE = "\r"  # marks where a block starts or ends, which is one line break however many meet
_BREAKS = re.compile(r" ?[\r\n][ \r\n]*")
_EXCEL_BREAK = re.compile(r"_x000D_\n?")
# A byte that starts a character in UTF-8 and one that goes on, as Windows or a Mac shows them.
# A text without such a pair is not given to ftfy, which is slow.
_GARBLED = re.compile(
    "[Â-ô][\x80-¿ŒœŠšŸŽžƒˆ˜–—‘-„†-•…‰‹›€™]|Ã |‚[Äúùò]|\uf8ffü|√[°-ü†•™≠≤≥∂∫]|[вр][Ђџ]"
)


def repaired(text: str) -> str:
    r"""The text as it was posted. A further kind of repair needs a `revise` of its own.

    >>> repaired(r"b'Q&amp;Z \xf0\x9f\x98\xa1'"), repaired("donâ€™t <U+0001F621>")
    ('Q&Z 😡', 'don’t 😡')
    """
    if text.startswith(("b'", 'b"')) and (literal := _BYTES.fullmatch(text.rstrip())):
        with suppress(UnicodeError):
            text = codecs.decode(literal[2], "unicode_escape").encode("latin-1").decode()
    if text.startswith("<p>") and text.rstrip().endswith("</p>"):
        text = _paragraphs(text)
    if "\\" in text or "<" in text:
        text = _BYTE_RUN.sub(_from_bytes, text)
        text = _R_POINT.sub(lambda found: chr(int(found[1], 16)), text) if "<U+" in text else text
        text = _PYTHON_POINTS.sub(lambda found: codecs.decode(found[0], "unicode_escape"), text)
        with suppress(UnicodeError):
            text = text.encode("utf-16", "surrogatepass").decode("utf-16")  # joins the halves
    if "&" in text:
        text = _ENTITY.sub(lambda found: html.unescape(f"&{found[1]};") or found[0], text)
    if "_x000D_" in text:
        text = _EXCEL_BREAK.sub("\n", text)
    if not text.isascii() and _GARBLED.search(text):
        import ftfy  # It is slow to import.

        text = ftfy.fix_encoding(text)
    return text


def as_plain_text(cell: str) -> str | None:
    r"""A cell's repaired text without HTML's tags, or None if it has none. Any other < stays.

    >>> as_plain_text("<b>Tea</b> <3<br><sigh>\nno"), as_plain_text("a <b> tag")
    ('Tea <3\n<sigh>\nno', None)
    """
    if not _HAS_MARKUP.search(cell):
        return None
    markup = _LINE_END.sub("<br>", _BEGINS_NO_TAG.sub("&lt;", cell))
    return repaired(without_markup(markup))


def _from_bytes(run: re.Match[str]) -> str:
    try:
        return bytes.fromhex("".join(_BYTE.findall(run[0]))).decode(errors="surrogatepass")
    except UnicodeError:
        return run[0]


def without_markup(markup: str) -> str:
    r"""The text that a browser would show for some HTML, with a line for each block.

    >>> without_markup("<h1>Q&amp;Z</h1> <p>I <3\n #<b>tea</b><br>a lot<script>x()</script></p>")
    'Q&Z\nI <3 #tea\na lot'
    """
    parser = _ShownText()
    # A last tag flushes the text. `close` would take quadratic time over tags that never end.
    parser.feed(markup.replace("<![", "&lt;![") + "<br>")  # A marked section makes it raise.
    text = re.sub("  +", " ", "".join(parser.parts))
    return _BREAKS.sub(lambda run: "\n\n" if run[0].count("\n") > 1 else "\n", text).strip()


def _paragraphs(markup: str) -> str:
    """A cruder reading of HTML, on which the ids of stored rows rest."""
    parser = _HtmlText()
    parser.feed(markup.replace("<![", "&lt;!["))
    parser.close()
    return "".join(parser.parts).strip()


class _HtmlText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in ("p", "br", "li", "blockquote"):
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        self.parts.append(data)


class _ShownText(_HtmlText):
    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.parts.append("\n" if tag == "br" else "")
        self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        if _BLOCK.fullmatch(tag):
            self.parts.append(_EDGE)

    def handle_data(self, data: str) -> None:
        if self.cdata_elem not in ("script", "style"):
            self.parts.append(_BLANK_RUN.sub(" ", data))
