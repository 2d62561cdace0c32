"""What a basket costs. Prices are in cents."""

SHIPPING = 400
FREE_SHIPPING_FROM = 3000


def shipping(subtotal):
    return 0 if subtotal >= FREE_SHIPPING_FROM else SHIPPING


def total(prices):
    if not prices:
        return 0
    subtotal = sum(prices)
    return subtotal + shipping(subtotal)
