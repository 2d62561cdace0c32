import unittest

from shop.cart import shipping, total


class CartTest(unittest.TestCase):
    def test_shipping_is_free_from_thirty_euros(self):
        self.assertEqual(shipping(2999), 400)
        self.assertEqual(shipping(3000), 0)

    def test_an_empty_basket_costs_nothing(self):
        self.assertEqual(total([]), 0)

    def test_a_small_basket_pays_for_shipping(self):
        self.assertEqual(total([500, 700]), 1600)
