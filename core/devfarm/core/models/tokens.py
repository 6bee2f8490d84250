"""How many tokens a text may take, without the model's tokenizer."""

import re

# Small vocabularies split words every few letters, and give each digit and sign a token.
_ASCII_TOKEN = re.compile(r" ?[A-Z]?[a-z]{1,4}| ?[A-Z]{1,2}| ?[!-/:-@\[-`{-~]| {1,8}|[\x00-\x7f]")


def estimate_tokens(text: str) -> int:
    """Errs high. A script that a vocabulary lacks costs up to a token for each of its bytes."""
    other_bytes = len(text.encode(errors="replace")) - len(text.encode("ascii", errors="ignore"))
    return len(_ASCII_TOKEN.findall(text)) + other_bytes
