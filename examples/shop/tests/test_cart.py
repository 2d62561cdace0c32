from shop.cart import shipping, total


def test_shipping_is_free_from_thirty_euros():
    assert shipping(2999) == 400
    assert shipping(3000) == 0


def test_an_empty_basket_costs_nothing():
    assert total([]) == 0


def test_a_small_basket_pays_for_shipping():
    assert total([500, 700]) == 1600
