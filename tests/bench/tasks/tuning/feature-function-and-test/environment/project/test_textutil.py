import unittest

import textutil


class TextTest(unittest.TestCase):
    def test_shout(self):
        self.assertEqual(textutil.shout("hi"), "HI!")
