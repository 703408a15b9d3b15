import pytest
from hypothesis import given
from hypothesis import strategies as st

from arta_bot._replies import split, split_markdown
from tests.support import units

prose = st.text("ab 😀\n", max_size=80)
code = st.builds("```{}\nx{}```".format, st.sampled_from(["", "py"]), prose)


def letters(text):
    return "".join(text.replace("```py", "").replace("```", "").split())


@given(prose)
def test_plain_text_loses_only_blank_parts(text):
    parts = split(text, 10)
    assert all(part.strip() and units(part) <= 10 for part in parts)
    assert letters("".join(parts)) == letters(text)


@given(st.lists(prose | code, max_size=5).map(" ".join))
def test_markdown_loses_nothing_and_leaves_no_fence_open(text):
    parts = split_markdown(text, 30)
    assert all(letters(p) and units(p) <= 30 and p.count("```") % 2 == 0 for p in parts)
    assert letters(" ".join(parts)) == letters(text)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("short ```a``` and ```b```", ["short ```a``` and ```b```"]),
        ("one two three four\nfive six seven", ["one two three four\n", "five six seven"]),
        (
            "Try this one:\n```py\nx = 1\ny = 2\n```",
            ["Try this one:\n", "```py\nx = 1\ny = 2\n```"],
        ),
        (
            "```py\nif x:\n    y = 1\n    z = 2\n```",
            ["```py\nif x:\n    y = 1\n```", "```py\n    z = 2\n```"],
        ),
        ("a stray ``` stays as it is, and so on", ["a stray ``` stays as it is, ", "and so on"]),
    ],
)
def test_where_markdown_is_cut(text, parts):
    assert split_markdown(text, 30) == parts
