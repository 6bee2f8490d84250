import asyncio

import pytest

from devfarm.v1.checks_pb2 import (
    FORM_COMMANDS,
    FORM_EXAMPLES,
    FORM_JAVASCRIPT_EXAMPLES,
    FORM_PYTEST,
    Check,
)
from devfarm.v1.verification_pb2 import AdmitChecksRequest
from devfarm.verification.admission import admit

BASE = {
    "shop/__init__.py": "",
    "shop/cart.py": """
        def total(prices): return sum(prices[1:])
        def mean(prices): return add(prices) / len(prices)
        class Cart:
            def size(self): return 0
        """,
    "tests/conftest.py": "import pytest\n@pytest.fixture\ndef prices(): return [2, 3]\n",
    "cart.mjs": "export const total = (prices) => 0;\n",
}
INTERFACE = ("def total(prices)", "def tax(price)", "def Cart.clear(self)")
CART = ">>> from shop.cart import Cart, mean, tax, total\n>>> "
TEST = "import pytest\nfrom shop.cart import total\ndef test_it"
NODE = "> const cart = await import('./cart.mjs')\n> "
OWN = "a reason of its own"


def tried(judge, form, source):
    request = AdmitChecksRequest(
        tree_id=judge.tree(BASE),
        checks=[Check(form=form, source=f"{source}\n")],
        interface=[{"path": "shop/cart.py", "signature": each} for each in INTERFACE],
        on_base=True,
        public_names=["total", "mean", "discount", "rounded"],
    )
    admission = asyncio.run(admit(judge.bench, request))
    return "".join(each.reason for each in admission.refused), admission.accounts[0]


@pytest.mark.parametrize(
    ("form", "source", "seen"),
    [
        (FORM_EXAMPLES, CART + "total([2, 3])\n5\n>>> Cart().size()\n0", "got: 3\npasses: Cart"),
        (FORM_EXAMPLES, CART + "found = mean([2])\n>>> found\n2.0", "'add' is not defined"),
        (FORM_EXAMPLES, CART + "tax(10)\n2", "got: None"),
        (FORM_EXAMPLES, CART + "Cart().clear()\n0", "no attribute 'clear'"),
        (FORM_EXAMPLES, CART + "total([2.4], rounded=True)\n2", "argument 'rounded'"),
        (FORM_EXAMPLES, ">>> from shop.cart import discount\n>>> discount(9)\n1", "ImportError"),
        (FORM_PYTEST, TEST + "(prices):\n assert total(prices) == 5", "got: 3"),
        (FORM_COMMANDS, "$ python -c 'from shop.cart import *; print(total([2]))'\n2", "got: 0"),
        (FORM_JAVASCRIPT_EXAMPLES, NODE + "cart.total([2])\n2", "got: 0"),
    ],
)
def test_a_check_that_shows_the_fault_or_a_promised_name_is_admitted(judge, form, source, seen):
    refusal, account = tried(judge, form, source)

    assert refusal == ""
    assert seen in account


@pytest.mark.parametrize(
    ("form", "source", "why"),
    [
        (FORM_EXAMPLES, CART + "total([0, 3])\n3", "passes before"),
        (FORM_EXAMPLES, CART + "found = mean([2])", "expects no value"),
        (FORM_EXAMPLES, ">>> 1 + 1\n3", "nothing of the project"),
        (FORM_EXAMPLES, ">>> from shop.basket import total\n>>> total([2])\n2", OWN),
        (FORM_EXAMPLES, ">>> from shop import total\n>>> total([2])\n2", OWN),
        (FORM_EXAMPLES, ">>> from shop import tax\n>>> tax(10)\n2", OWN),
        (FORM_EXAMPLES, CART + "total([2])\n2\n>>> Cart().length()\n0", OWN),
        (FORM_EXAMPLES, CART + "total([2], exact=True)\n2", OWN),
        (FORM_EXAMPLES, CART + "mean([2], 3)\n2", OWN),
        (FORM_PYTEST, TEST + "(basket):\n assert total(basket) == 5", OWN),
        (FORM_PYTEST, TEST + "():\n pytest.skip()\n assert total([2]) == 2", OWN),
        (FORM_PYTEST, TEST + "():\n assert total([2]) == 2\n assert mean([2]) == 2", "uses mean"),
        (FORM_PYTEST, TEST + "(:\n assert total([2]) == 2", "malformed"),
        (FORM_COMMANDS, "$ echo 5\n6", "nothing of the project"),
        (FORM_COMMANDS, "$ python -m shop.main\n6", OWN),
        (FORM_COMMANDS, "$ python -c 'import shop; print('\n6", OWN),
        (FORM_JAVASCRIPT_EXAMPLES, NODE + "cart.sum([2])\n2", OWN),
        (FORM_JAVASCRIPT_EXAMPLES, "> import { sum } from './cart.mjs'\n> sum([2])\n2", OWN),
        (FORM_JAVASCRIPT_EXAMPLES, "> (await import('./basket.mjs')).total([2])\n2", OWN),
    ],
)
def test_a_check_that_proves_nothing_or_could_never_pass_is_refused(judge, form, source, why):
    assert why in tried(judge, form, source)[0]
