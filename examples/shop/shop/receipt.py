from shop.cart import total


def receipt(prices):
    return f"{len(prices)} items, {total(prices) / 100:.2f} EUR"
