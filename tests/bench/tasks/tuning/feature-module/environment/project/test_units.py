import unittest

from units import to_fahrenheit


class UnitsTest(unittest.TestCase):
    def test_from_celsius(self):
        self.assertEqual(to_fahrenheit(0), 32)
        self.assertEqual(to_fahrenheit(100), 212)
