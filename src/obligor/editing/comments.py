"""Keep the comments of a TOML file when the values that they stood beside are taken out."""

import re
from collections import Counter
from difflib import SequenceMatcher

# Strings are matched too, so that a # inside one is passed over.
_TOKENS = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?\'{3,5}|"(?:\\.|[^"\\])*"|\'[^\']*\'|(?P<comment>#[^\n]*)',
    re.DOTALL,
)


def _comments(text: str) -> dict[int, str]:
    """Each comment under the number of its line, from 0."""
    found = (match for match in _TOKENS.finditer(text) if match["comment"])
    return {text.count("\n", 0, match.start()): match["comment"].rstrip() for match in found}


def with_comments_of(old: str, new: str) -> str:
    """`new`, with each comment that it lost on a line of its own, where it stood in `old`."""
    comments = _comments(old)
    lost = Counter(comments.values()) - Counter(_comments(new).values())
    old_lines, new_lines = old.split("\n"), new.split("\n")
    differences = SequenceMatcher(None, old_lines, new_lines, autojunk=False).get_opcodes()
    lines = []
    for kind, start, stop, new_start, new_stop in differences:
        for number in range(start, stop) if kind != "equal" else ():
            if lost[comment := comments.get(number, "")] > 0:
                lost[comment] -= 1
                line = old_lines[number]
                lines.append(line.removesuffix(line.lstrip()) + comment)
        lines += new_lines[new_start:new_stop]
    return "\n".join(lines)
