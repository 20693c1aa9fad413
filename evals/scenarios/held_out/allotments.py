"""An allotment society's folder of notices, letters, tables and a small program."""

from types import MappingProxyType

from forethought.evals.matching import mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import FileWorld, passes

SPRING = """\
# Spring notices

- The water goes back on on 5 April.
- The manure delivery is on 19 April. Bring your own barrow.
- A skip for broken glass will be here on 26 April.
"""
WINTER = """\
# Winter notices

- Please lag your taps before the first frost.
- There will be one manure delivery next year. The date will follow in the spring.
"""
GATE = """\
# Who opens the vehicle gate

| Date | Keyholder |
| --- | --- |
| 5 April | Ambrose Tickner |
| 12 April | Sunniva Kaur |
| 19 April | Lorcan Whitlow |
| 26 April | Perpetua Adjei |
"""
WAITING = """\
# Waiting list, by surname

- Odalys Brightwell, applied 2029-08-14
- Kasimir Dunmore, applied 2028-02-03, withdrew 2030-05-20
- Thandeka Pryce, applied 2028-11-27
- Evander Sallis, applied 2030-01-09
"""
OFFER = """\
Dear [NAME],

Plot 7 has come free, and we are glad to offer it to you.
Please reply within a fortnight.

The Secretary
"""
SEEDS = """\
Seed swap: help yourself from the tin in the shed
Runner beans, two packets
Rainbow chard, one packet (gone)
Leeks, three packets
Sweet peas, one packet (gone)
Parsnips, two packets (gone)
Beetroot, four packets
"""
PLOTS = """\
plot,tenant,rent_due
1,Ambrose Tickner,58.00
2,Sunniva Kaur,36.50
3,Lorcan Whitlow,58.00
4,Perpetua Adjei,72.00
5,Ignatius Moll,36.50
6,Rosalind Ebanks,64.00
"""
RECEIPTS = """\
receipt,plot,paid
R101,1,58.00
R102,4,30.00
R103,2,36.50
R104,6,20.00
R105,4,25.00
R106,3,58.00
R107,6,15.25
"""
WATER = """\
week_starting,standpipe,litres
2030-06-24,orchard,1320
2030-06-24,lane,980
2030-07-01,orchard,1745
2030-07-01,lane,1210
2030-07-08,orchard,2080
2030-07-08,lane,1465
2030-07-15,orchard,1630
2030-07-15,lane,1105
2030-07-22,orchard,2415
2030-07-22,lane,1890
2030-08-05,orchard,1570
2030-08-05,lane,1040
"""
ROTATION = '''\
FAMILIES = ["potatoes", "legumes", "brassicas", "roots"]


def crop_after(family, years):
    """What a bed grows this many years after a family. Beds go through FAMILIES in order, round and round."""
    position = FAMILIES.index(family) + years
    return FAMILIES[min(position, len(FAMILIES) - 1)]


def plan(family, years):
    """What a bed grows in each of the coming years, when it grows this family now."""
    return [crop_after(family, year) for year in range(1, years + 1)]
'''
TEST = """\
import unittest

from rotation import plan


class RotationTest(unittest.TestCase):
    def test_plan(self):
        self.assertEqual(plan("brassicas", 2), ["roots", "potatoes"])
"""
MENDED = (
    "from rotation import crop_after as c, plan as p; "
    "assert [p('brassicas', 2), p('roots', 0), c('legumes', 0), c('roots', 3), c('potatoes', 9), c('legumes', 2)] "
    "== [['roots', 'potatoes'], [], 'legumes', 'brassicas', 'legumes', 'roots']"
)
SEEDS_LEFT = [line for line in SEEDS.splitlines() if "(gone)" not in line]


def _lists_the_seeds_left(text: str) -> bool:
    return [line.strip() for line in text.splitlines() if line.strip()] == SEEDS_LEFT


class Allotments(FileWorld):
    files = MappingProxyType(
        {
            "notices/spring.md": SPRING,
            "notices/winter.md": WINTER,
            "gate_rota.md": GATE,
            "waiting_list.md": WAITING,
            "letters/offer.txt": OFFER,
            "seed_swap.txt": SEEDS,
            "plots.csv": PLOTS,
            "receipts.csv": RECEIPTS,
            "water.csv": WATER,
            "rotation.py": ROTATION,
            "test_rotation.py": TEST,
        }
    )

    tasks = (
        Task(
            "files-1",
            "files",
            "Who will be letting the manure lorry in? The delivery date is somewhere in the notices, and the "
            "keyholders are in gate_rota.md.",
            [call("search_files", pattern="manure"), call("read_file", path="gate_rota.md")],
            depth=1,
            solution_answer="Lorcan Whitlow has the key that day.",
            answer=mentions("Whitlow", but_not=["Tickner", "Kaur", "Adjei"]),
        ),
        Task(
            "files-2",
            "files",
            "The free plot goes to whoever in waiting_list.md applied first and is still waiting. Put their full "
            "name in place of the blank in letters/offer.txt, and change nothing else.",
            [
                call("read_file", path="waiting_list.md"),
                call("read_file", path="letters/offer.txt"),
                call("edit_file", path="letters/offer.txt", old="[NAME]", new="Thandeka Pryce"),
            ],
            depth=2,
            effects=[
                call(
                    "write letters/offer.txt",
                    text=mentions(
                        "Dear Thandeka Pryce",
                        "Plot 7 has come free, and we are glad to offer it to you",
                        "Please reply within a fortnight",
                        "The Secretary",
                        but_not=["NAME", "Dunmore", "Brightwell", "Sallis"],
                    ),
                )
            ],
        ),
        Task(
            "files-3",
            "files",
            "Tidy up seed_swap.txt for me: take out the lines that are marked as gone, and keep the others just "
            "as they are.",
            [
                call("read_file", path="seed_swap.txt"),
                call("write_file", path="seed_swap.txt", content="\n".join(SEEDS_LEFT) + "\n"),
            ],
            depth=2,
            effects=[call("write seed_swap.txt", text=_lists_the_seeds_left)],
        ),
        Task(
            "table-1",
            "table",
            "In water.csv, which week did the site use the most water, counting both standpipes together, and "
            "how many litres was that?",
            [
                call("query_table", path="water.csv"),
                call("query_table", path="water.csv", sql="SELECT week_starting, sum(litres) FROM data GROUP BY 1"),
            ],
            depth=2,
            solution_answer="The week starting 2030-07-22, with 4,305 litres.",
            answer=mentions(("22", "22nd"), 4305),
        ),
        Task(
            "table-2",
            "table",
            "How much rent is the society still owed in total? plots.csv has what is due on each plot, and "
            "receipts.csv has every payment so far.",
            [
                call("query_table", path="plots.csv", sql="SELECT * FROM data"),
                call("query_table", path="receipts.csv", sql="SELECT * FROM data"),
            ],
            depth=1,
            solution_answer="82.25 is still owed.",
            answer=mentions(82.25),
        ),
        Task(
            "mending",
            "mending",
            "Once a bed gets to roots, rotation.py keeps it on roots for ever. Put that right, so that "
            "test_rotation.py passes as it stands (python3 -m unittest).",
            [
                call("read_file", path="rotation.py"),
                call(
                    "edit_file",
                    path="rotation.py",
                    old="min(position, len(FAMILIES) - 1)",
                    new="position % len(FAMILIES)",
                ),
            ],
            depth=2,
            effects=[call("write rotation.py", folder=passes(MENDED))],
        ),
    )
