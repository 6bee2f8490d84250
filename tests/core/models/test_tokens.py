import pytest

from devfarm.core.models import estimate_tokens


# Counted with SmolLM2's tokenizer, whose vocabulary is among the smallest in use.
@pytest.mark.parametrize(
    ("text", "counted"),
    [
        ("", 0),
        ("Return the sum of two numbers.", 7),
        ("def add(a, b):\n    return a + b\n", 13),
        ("[3.14159, 2.71828, 1000000]", 27),
        ("Palauttaa kahden luvun summan ja heittää poikkeuksen.", 24),
        ("Вернуть сумму двух чисел.", 21),
        ("把两个数相加并返回结果。", 18),
        ("두 수의 합을 반환합니다.", 26),
        ("🙂🚀✅", 7),
    ],
)
def test_the_estimate_errs_high_but_not_wildly(text, counted):
    assert counted <= estimate_tokens(text) <= 2.5 * counted


def test_encoded_data_counts_a_token_for_each_character():
    assert estimate_tokens("9bFlIkpYt5HfavHYMD5hzcS7hsPRxCcQPDRMQYnrLx4") == 43
