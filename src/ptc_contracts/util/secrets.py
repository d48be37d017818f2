"""Keeping credentials out of the journal, logs and spans. They get there in the text of errors.

A credential is recognised in three ways: the caller knows it, an environment variable with a telling name holds it, or
it has a well-known form or label. Every repetition in these patterns is bounded or cannot backtrack.
"""

from __future__ import annotations

import base64
import os
import re
import string
from collections.abc import Iterator
from functools import cache
from urllib.parse import quote

HIDDEN = "[redacted]"
SHORTEST = 8
"""A shorter text is hidden only if it is known to be a secret, and only as a whole word."""
_LONGEST_SECRET = 4000
_IN_A_WORD = string.ascii_letters + string.digits + string.punctuation.replace('"', "")
_VARIABLE = re.compile(r"(?i)key|token|secret|passw|credential|auth(?!or_)")
# Between a label and its value, as in `a=b`, `a: b`, `"a": "b"`, `\"a\": \"b\"` and `(b'a', b'b')`.
_IS = r"""(?:\\?["']?[ \t]{0,3}(?:=>|[=:])[ \t]{0,3}|["'], (?=b?["']))"""
_PASSWORD = r"(?:password|passwd|passphrase|(?<![a-z])pwd)"
_LABEL = (
    rf"(?:{_PASSWORD}|token|secret|signature|credentials?|(?:api|access|account|private|secret|subscription)[-_]?key)"
)
_HEADER = r"(?:authorization|cookie)"
# A header is told by its scheme from a message such as "card authorization: declined", which the model should read.
_SCHEME = r"(?:basic|bearer|digest|token|negotiate|ntlm|oauth|apikey|bot|aws4-[\w-]++)"
# In each pattern, group 1 is kept and the rest of the match is hidden.
_FORMS = (
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)(?:[^-]|-(?!----))++",
    # The user and password of a URL. People leave `@` and `/` in a password unescaped.
    r"(:\\?/\\?/)(?:[^\s:/@\[]{0,200}:(?!\d{1,5}[/?#])[^\s'\"]{1,300}|[^\s/?#]{1,300})(?=@)",
    r"(?i)(%3A%2F%2F)[\w.~+-]{0,200}%3A[\w.~%+-]{1,300}(?=%40)",  # The same, inside another URL.
    r"(\b\w{1,64}:)\S{1,200}(?=@(?:tcp|unix)\()",  # MySQL, as Go writes it.
    r"(jdbc:oracle:\w{1,10}:\w{1,64}/)\S{1,200}(?=@)",
    r"(?i)([?&#](?:key|sig|code|auth|jwt|pass|pw|sas|session|sessionid|ticket)=)[^\s\"'&#]++",
    r"(hooks\.slack\.com/\w{1,20}/|discord(?:app)?\.com/api/webhooks/|api\.telegram\.org/bot)[\w/:-]++",
    # Labelled values: in quotes, in ODBC's braces, up to a connection string's `;`, a header's line, or one word.
    rf"""(?i)((?:{_LABEL}|{_HEADER}){_IS}b?\\")(?:[^\\\n]|\\[^"])++""",
    rf"""(?i)((?:{_LABEL}|{_HEADER}){_IS}b?(["']))(?:(?!\2)[^\\\n]|\\.)++""",
    rf"(?i)({_PASSWORD} ?= ?)(?:\{{(?:[^}}\n]|\}}\}}){{1,200}}\}}|(?!\[redacted\])[^;\"'\n]{{1,200}}(?=;))",
    rf"(?i)(authorization{_IS})(?:{_SCHEME} [^\n]++|(?=[a-z]*+\d)[\w.~+/=-]{{16,}}+)",
    rf"(?i)(cookie{_IS})[\w.-]++=[^\n]*+",
    rf"""(?i)({_PASSWORD}{_IS})(?!b?\\?["']|\[redacted\])\S++""",
    rf"""(?i)({_LABEL}{_IS})(?!b?\\?["']|\[redacted\])[^\s"'&,;]++""",
    rf"(?i)({_LABEL}%3D)(?:[\w.~+-]|%(?!26))++",
    rf"(?i)({_LABEL}>)[^<\n]{{1,500}}+(?=</)",
    # A command's options, as a shell has them or as `CalledProcessError` lists them.
    rf"""(?i)((?<![\w-])--[\w-]{{0,30}}{_LABEL} )(?![-\[])[^\s"']++""",
    r"""((?<![\w-])(?:-u|--user)(?: |', ')[^\s:"']{1,64}:)[^\s"']++""",
    r"(?i)(bearer )[\w.~+/=-]{8,}+",
    # Keys that their issuers mark with a prefix, and JSON Web Tokens.
    r"\b()(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|AIza|(?:AKIA|ASIA)(?=[A-Z0-9]{16}\b))[\w*-]{8,}+",
    r"\b()(?:hf_|gsk_|xai-|npm_|whsec_)[A-Za-z0-9]{24,}+",
    r"(?<![\w-])()eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+",
)
_BASIC = r"(?i)(?<=basic )[a-z0-9+/]{4,}+={0,2}"


def redacted(text: str, *known: object) -> str:
    """`known` are secrets beside those in the environment."""
    for secret in sorted(set(_spellings(known)), key=len, reverse=True):
        if len(secret) >= SHORTEST:
            text = text.replace(secret, HIDDEN)
        else:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, text)
    for form in _compiled_forms():
        text = form.sub(rf"\1{HIDDEN}", text)
    return re.sub(_BASIC, _hidden_if_login, text)


def _spellings(known: tuple[object, ...]) -> Iterator[str]:
    """Each secret as it is, and as a URL or a `repr` would hold it."""
    named = (os.environ.get(name, "") for name in os.environ if _VARIABLE.search(name))
    for secret in (*known, *(value for value in named if len(value) >= SHORTEST)):
        if isinstance(secret, str) and secret:
            yield from (secret, quote(secret, safe="", errors="replace"), repr(secret)[1:-1])


@cache
def _compiled_forms() -> list[re.Pattern[str]]:
    """Compiled on first use, since most runs have no error to redact."""
    return [re.compile(form) for form in _FORMS]


def _hidden_if_login(found: re.Match[str]) -> str:
    """Tell `Basic dXNlcjpwYXNz` from "basic authentication failed"."""
    try:
        decoded = base64.b64decode(found[0] + "==").decode()
    except ValueError:
        return found[0]
    return HIDDEN if ":" in decoded and decoded.isprintable() else found[0]


def shortened(text: str, limit: int) -> str:
    """The start of a long text. Half of a secret could not be recognised later, so the cut falls between words."""
    if len(text) <= limit:
        return text
    start = redacted(text[: limit + _LONGEST_SECRET])[:limit]  # A passphrase has several words.
    return start.rstrip(_IN_A_WORD) + "…"
