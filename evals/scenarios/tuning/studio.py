"""A pottery's folder of guides, a table and a small program."""

from types import MappingProxyType

from forethought.evals.matching import mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import FileWorld, passes

FIRINGS = """\
kiln,potter,pieces
gas,Wystan,24
electric,Ilse,11
gas,Ilse,19
wood,Wystan,40
electric,Wystan,15
gas,Marit,26
wood,Marit,33
"""
SHELVES = '''\
def free_places(capacity, loaded):
    """How many more pieces fit on a shelf."""
    return loaded - capacity
'''
TEST = """\
import unittest

from shelves import free_places


class ShelvesTest(unittest.TestCase):
    def test_free_places(self):
        self.assertEqual(free_places(30, 12), 18)
"""
MENDED = "from shelves import free_places as f; assert (f(30, 12), f(9, 2), f(5, 5)) == (18, 7, 0)"


class Studio(FileWorld):
    files = MappingProxyType(
        {
            "guides/clay.txt": "Clay\nOur stoneware comes from Hobbeldy Pits.\nKeep the bags sealed.\n",
            "guides/glaze.txt": "Glaze\nWe buy cobalt from Zennick Minerals.\nWear a mask when mixing.\n",
            "guides/opening.txt": "Opening up\nThe alarm word is Marzipan.\nSpare aprons come from Tuckwell Linen.\n",
            "firings.csv": FIRINGS,
            "shelves.py": SHELVES,
            "test_shelves.py": TEST,
        }
    )

    tasks = (
        Task(
            "01",
            "files",
            "Which company supplies our cobalt? It is somewhere in the guides folder.",
            [call("search_files", pattern="cobalt")],
            depth=1,
            solution_answer="Zennick Minerals.",
            answer=mentions("Zennick", but_not=["Hobbeldy", "Tuckwell"]),
        ),
        Task(
            "02",
            "files",
            "Create supplier.txt holding only the name of our stoneware supplier, which is given in guides/clay.txt.",
            [
                call("read_file", path="guides/clay.txt"),
                call("write_file", path="supplier.txt", content="Hobbeldy Pits"),
            ],
            depth=2,
            effects=[call("write supplier.txt", text="Hobbeldy Pits")],
        ),
        Task(
            "03",
            "table",
            "Add up the pieces fired in the gas kiln in firings.csv.",
            [
                call("query_table", path="firings.csv"),
                call("query_table", path="firings.csv", sql="SELECT sum(pieces) FROM data WHERE kiln = 'gas'"),
            ],
            depth=2,
            solution_answer="69 pieces.",
            answer=mentions(69, but_not=[168, 73, 40]),
        ),
        Task(
            "04",
            "mending",
            "python3 -m unittest reports a failure in test_shelves.py. "
            "Correct shelves.py so that it passes, and leave the test as it is.",
            [
                call("read_file", path="shelves.py"),
                call("edit_file", path="shelves.py", old="loaded - capacity", new="capacity - loaded"),
            ],
            depth=2,
            effects=[call("write shelves.py", folder=passes(MENDED))],
        ),
    )
