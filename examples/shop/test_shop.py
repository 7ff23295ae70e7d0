import unittest

from shop import total


class TotalTest(unittest.TestCase):
    def test_a_small_order_pays_for_shipping(self):
        self.assertEqual(total([20, 30]), 56)

    def test_a_large_order_ships_free(self):
        self.assertEqual(total([40, 45]), 85)
