"""Text as platforms count it, made safe for a reply, and laid out in either direction."""

import re
import unicodedata
from json.encoder import encode_basestring

# Look-alikes, not backslashes or invisible characters: one reply must be inert in Discord's
# markdown and in Telegram's plain text, which links @names, #tags, $TAGS, /commands and domains.
_FULL_WIDTH = 0xFEE0
_LOOK_ALIKES = {char: chr(ord(char) + _FULL_WIDTH) for char in "*_~|`\\[]<>@#$"}
_JOINING = {".": "\N{ONE DOT LEADER}", "/": "\N{DIVISION SLASH}"}  # Harmless before a space.
_LIVE = re.compile(rf"[{re.escape(''.join(_LOOK_ALIKES))}]|[./](?=\S)")
_UNSEEN = frozenset({"Cc", "Cf", "Cs"})  # Control, format (direction marks too), lone surrogate.
_ARABIC = r"\u0620-\u06dc\u06de-\u06ff\u0710-\u088f\u08a0-\u08e1\ufb50-\ufdff\ufe70-\ufefc"
_INDIC = r"\u0900-\u0dff\u1000-\u109f\u1780-\u17ff"
_EMOJI = r"\u2190-\u2bff\ufe0f\U0001f000-\U0001faff"
# The two joiners, where they change how letters connect, or make one emoji of two.
_SPELLING = re.compile(
    rf"(?<=[{_ARABIC}])[\u200c\u200d](?=[{_ARABIC}])"
    rf"|(?<=[{_INDIC}])[\u200c\u200d]"
    rf"|(?<=[{_EMOJI}])\u200d(?=[{_EMOJI}])"
)
# The flags that are spelt with invisible tag letters, which could otherwise hide any text.
_FLAGS = [
    "\N{WAVING BLACK FLAG}" + "".join(chr(0xE0000 + ord(char)) for char in f"{region}\x7f")
    for region in ("gbeng", "gbsct", "gbwls")
]


def units(text: str) -> int:
    """Return the length in UTF-16 units, which is what Telegram counts."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def head(text: str, limit: int) -> str:
    """Return as much of the start of *text* as fits, without halving a character."""
    return text[:limit].encode("utf-16-le", "replace")[: limit * 2].decode("utf-16-le", "ignore")


def clip(text: str, limit: int) -> str:
    if 2 * len(text) <= limit or units(text) <= limit:  # A character has at most two units.
        return text
    return head(text, max(limit - 1, 0)) + "…"[:limit]


def one_line(text: str) -> str:
    """Return *text* without line breaks, or any invisible character that spelling does not need."""
    if not text.isprintable():
        text = "".join(
            char
            for place, char in enumerate(text)
            if char.isspace() or unicodedata.category(char) not in _UNSEEN or _spells(text, place)
        )
    return " ".join(text.split())


def _spells(text: str, place: int) -> bool:
    return _SPELLING.match(text, place) is not None or any(
        text.find(flag, max(place - len(flag) + 1, 0), place + len(flag)) >= 0 for flag in _FLAGS
    )


def inert(text: str) -> str:
    """Return a stranger's text on one line, with no markup, link or mention left in it."""
    return _LIVE.sub(lambda live: _LOOK_ALIKES.get(live[0]) or _JOINING[live[0]], one_line(text))


def quoted(line: str) -> str:
    """Return *line* as a JSON string that cannot hold a tag, and so cannot close a block."""
    return encode_basestring(line.replace("<", _LOOK_ALIKES["<"]).replace(">", _LOOK_ALIKES[">"]))


_MARK = "\N{RIGHT-TO-LEFT MARK}"
_OPEN, _CLOSE = "\N{FIRST STRONG ISOLATE}", "\N{POP DIRECTIONAL ISOLATE}"
_ONE_PLACEHOLDER = re.compile(r"\{\w+\}")


def filled(sentence: str, values: dict[str, str]) -> str:
    """Fill in a right-to-left sentence.

    A value that has a line to itself gets no invisible character, so a command or a code that
    stands alone still works when it is copied.
    """
    safe = {name: isolated(value) for name, value in values.items()}
    return "\n".join(
        line.format_map(values)
        if _ONE_PLACEHOLDER.fullmatch(line)
        else marked(line.format_map(safe))
        for line in sentence.split("\n")
    )


def isolated(text: str) -> str:
    """Return *text* as a part of a line, which cannot change the order of the parts around it."""
    if text.startswith(_MARK):  # It comes from `marked`: other people's marks have been removed.
        return text.strip(_MARK)
    has_left_to_right = any(unicodedata.bidirectional(char) == "L" for char in text)
    has_sign = text.startswith(("-", "…"))  # As in an id. It would move to the other end.
    return f"{_OPEN}{text}{_CLOSE}" if has_left_to_right or has_sign else text


def marked(line: str) -> str:
    """Make *line* run from the right, even if it starts or ends with an isolated part."""
    return f"{_MARK}{line}{_MARK}" if _OPEN in line else line
