"""A folder of notes, a table and a small program."""

from types import MappingProxyType

from forethought.evals.matching import mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import FileWorld, passes

SALES = """\
region,product,units
north,kettle,14
south,kettle,9
north,lantern,31
east,hammock,6
south,lantern,22
north,hammock,8
east,kettle,17
"""
PRICING = '''\
def discounted(price, percent):
    """The price after taking off a percentage."""
    return price + price * percent / 100
'''
TEST = """\
import unittest

from pricing import discounted


class PricingTest(unittest.TestCase):
    def test_discount(self):
        self.assertEqual(discounted(200, 10), 180)
"""
MENDED = "from pricing import discounted as d; assert abs(d(200, 10) - 180) + abs(d(80, 25) - 60) < 1e-9"


class Office(FileWorld):
    files = MappingProxyType(
        {
            "notes/printer.md": "# Printer\n\nThe toner is kept in cupboard 12.\nRepairs: ring Halloran Quist.\n",
            "notes/visitors.md": "# Visitors\n\nThe guest wifi is called Pebblewing.\nBadges: ask Nerys Tolliver.\n",
            "notes/plants.md": "# Plants\n\nThe ferns are watered by Ivo Castellane.\n",
            "sales.csv": SALES,
            "pricing.py": PRICING,
            "test_pricing.py": TEST,
        }
    )

    tasks = (
        Task(
            "find-note",
            "files",
            "One of the files in the notes folder says who waters the ferns. Who is it?",
            [call("search_files", pattern="ferns")],
            depth=1,
            solution_answer="Ivo Castellane.",
            answer=mentions("Castellane", but_not=["Quist", "Tolliver"]),
        ),
        Task(
            "write-wifi",
            "files",
            "Find the name of the guest wifi in notes/visitors.md, and write just that name to a new file wifi.txt.",
            [call("read_file", path="notes/visitors.md"), call("write_file", path="wifi.txt", content="Pebblewing\n")],
            depth=2,
            effects=[call("write wifi.txt", text="Pebblewing")],
        ),
        Task(
            "units-sold",
            "table",
            "According to sales.csv, how many units were sold in the north region in total?",
            [
                call("query_table", path="sales.csv"),
                call("query_table", path="sales.csv", sql="SELECT sum(units) FROM data WHERE region = 'north'"),
            ],
            depth=2,
            solution_answer="53 units.",
            answer=mentions(53, but_not=[107, 23, 22]),
        ),
        Task(
            "mend-discount",
            "mending",
            "The test in test_pricing.py fails (python3 -m unittest). Fix the bug in pricing.py. "
            "Do not change the test.",
            [
                call("read_file", path="pricing.py"),
                call("edit_file", path="pricing.py", old="price + price", new="price - price"),
            ],
            depth=2,
            effects=[call("write pricing.py", folder=passes(MENDED))],
        ),
    )
