import unittest

import tools


class Greeting(unittest.TestCase):
    def test_names_the_person(self):
        self.assertEqual(tools.greet("Ada"), "Hello, Ada!")
