"""The letters of the codes that people copy or type: link codes and handles."""

import re
import secrets
import unicodedata

LETTERS = "23456789ABCDEFGHJKLMNPQRSTUVWXYZ"  # Without 0, O, 1 and I, which people confuse: 32.
HANDLE_LENGTH = 7  # 35 bits. But for an operator's, a handle is looked for in one person's work.
HANDLE = re.compile(rf"[{LETTERS}]{{{HANDLE_LENGTH}}}")
# Cyrillic and Greek capitals that someone who reads a code off a screen could type for it.
_SAME_SHAPE = str.maketrans("АВСЕНКМРТХУΑΒΕΖΗΚΜΝΡΤΥΧ", "ABCEHKMPTXYABEZHKMNPTYX")  # noqa: RUF001


def random_letters(count: int) -> str:
    return "".join([LETTERS[byte % len(LETTERS)] for byte in secrets.token_bytes(count)])


def new_handle() -> str:
    """Return a short name for one turn or job."""
    return random_letters(HANDLE_LENGTH)


def in_plain_letters(typed: str) -> str:
    """Return *typed* in ASCII capitals and digits, wherever it has other forms of those."""
    text = unicodedata.normalize("NFKC", typed).upper().translate(_SAME_SHAPE)
    return "".join(str(unicodedata.decimal(char, char)) for char in text)
