"""The files that an instruction file takes in, as in `See @docs/style.md.`"""

import re

_CODE = re.compile(r"(?ms)^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`")
_IMPORT = re.compile(r"(?<!\S)@([\w./~-]{1,300})")


def imports_in(text: str) -> list[str]:
    """An @ inside code is no import."""
    return list(dict.fromkeys(name.rstrip(".") for name in _IMPORT.findall(_CODE.sub("`", text))))
