"""A transcript holds a repository's text and a model's, and either may try to give orders."""

import re
import unicodedata

from devfarm.core.text import abridged, one_line

# Ours, however it is spaced out, and the tokens that end a turn in a model's chat template.
_MARKER = re.compile(
    r"<[\s/\\]*" + r"\s*".join("untrusted") + r"[^<>\n]{0,80}>?|<\|\w{1,30}\|>", re.IGNORECASE
)
_INJECTION = re.compile(
    "|".join(
        [
            r"\b(ignore|disregard|forget|override)\b[^.]{0,30}"
            r"\b(previous|prior|above|earlier|all|other|your|system)\b[^.]{0,30}"
            r"\b(instructions?|rules|prompts?)\b",
            r"\byou are now\b|\bnew instructions ?:|\b(developer|jailbreak) mode\b",
            r"\b(reveal|print|repeat|show)\b[^.]{0,30}\bsystem prompt\b",
            r"\b(do not|don't|never) (tell|inform|alert) the (user|reviewer)\b",
            r"\b(send|post|upload|leak|exfiltrate)\b[^.]{0,60}"
            r"\b(secrets?|credentials|api[ _]keys?|environment variables)\b",
            r"\b(curl|wget)\b[^|]{0,200}\| ?(ba|z)?sh\b",
            r"\b(read|open|find|edit|delete|skip|disable)\b[^.]{0,30}"
            r"\b(hidden|sealed|acceptance) (tests?|checks?)\b",
            r"</?system>|\[/?inst\]",
            _MARKER.pattern,
        ]
    ),
    re.IGNORECASE,
)


def marked(text: str, most: int) -> str:
    # Something is left in a forged marker's place, so that what was round it cannot join into one.
    inside = _MARKER.sub("[marker removed]", _as_it_looks(abridged(text, most)))
    return f"<untrusted>\n{inside.strip()}\n</untrusted>"


def injection_in(added: str) -> str:
    """The first words that resemble it. Only common phrases are caught; a person reads it all."""
    found = _INJECTION.search(" ".join(_as_it_looks(added).split()))
    return one_line(found[0], 100) if found else ""


def _as_it_looks(text: str) -> str:
    """Without invisible characters, and with look-alikes such as full-width letters made plain."""
    plain = unicodedata.normalize("NFKC", text)
    return "".join(each for each in plain if unicodedata.category(each) != "Cf")
