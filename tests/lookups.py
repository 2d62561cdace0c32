"""Asking the knowledge base, in tests."""

from support import codejury

SHOP = {
    "shop/__init__.py": "",
    "shop/cart.py": (
        "from shop.tax import rate\n\n\n"
        "def total(prices):\n"
        '    """The price of a basket."""\n'
        "    if not prices:\n"
        '        raise ValueError("nothing to add up here")\n'
        "    return sum(prices) * rate()\n"
    ),
    "shop/tax.py": "def rate():\n    return 1.2\n",
    "shop/receipt.py": (
        "from shop.cart import total\n\n\ndef render(items):\n    return f'{total(items)} EUR'\n"
    ),
    "tests/test_cart.py": (
        "from shop.cart import total\n\n\ndef test_adds():\n    assert total([5]) == 6\n"
    ),
    "docs/guide.md": "# Guide\n\nA basket has a price. Refunds take a fortnight.\n",
}


def kb(*args, stdin=None, **env):
    result = codejury("kb", *args, "--format", "json", stdin=stdin, env=env)
    assert result.code == 0, result.stderr
    return result.json


def hits(*args, **options):
    return kb(*args, **options)["hits"]


def places(*args, **options):
    """Each hit as `path::symbol`, with `?` after a guess."""
    return [
        "::".join(filter(None, [hit["path"], hit["symbol"]])) + ("" if hit["certain"] else "?")
        for hit in hits(*args, **options)
    ]
