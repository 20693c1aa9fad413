"""A choir committee's folder of minutes, tables and a small program."""

from types import MappingProxyType

from forethought.evals.matching import mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import FileWorld, passes

FEBRUARY = """\
# Committee, February

- The treasurer will review the annual subscription before the next meeting.
- We will visit three halls before choosing one for the summer concert.
"""
MARCH = """\
# Committee, March

- Agreed: the annual subscription goes up to 96 pounds.
- Agreed: the summer concert will be at Larkspur Hall.
- Agreed: tickets will cost 12 pounds.
"""
VENUES = """\
# Venues

## Tithe Barn
Seats 140. Bookings: Gwendolyn Astrop.

## Larkspur Hall
Seats 220. Bookings: Cornelius Veitch.

## Old Maltings
Seats 90. Bookings: Philippa Drewe.
"""
JOINING = """\
# Join us

We rehearse on Wednesdays in the school hall.
The annual subscription is 84 pounds.
There is no audition.
"""
MEMBERS = """\
member_no,name,voice,status
1,Annika Thorley,soprano,active
2,Benedict Osei,tenor,active
3,Clemency Rudd,alto,active
4,Dorian Pell,bass,active
5,Elspeth Varga,alto,left
6,Farid Holloway,tenor,active
7,Greta Munnings,alto,active
8,Hamish Lorne,tenor,active
9,Isaura Quint,alto,active
10,Juno Partridge,soprano,left
"""
DONATIONS = """\
date,member_no,amount
2031-01-08,2,25.00
2031-01-08,3,40.00
2031-01-22,6,17.50
2031-02-05,1,60.00
2031-02-12,2,30.00
2031-02-19,4,15.00
2031-03-05,8,55.00
2031-03-12,9,20.00
2031-03-19,6,12.00
"""
EXPENSES = """\
date,category,amount
2031-01-10,hall hire,120.00
2031-01-15,sheet music,186.40
2031-01-29,accompanist,95.00
2031-02-07,hall hire,120.00
2031-02-12,refreshments,23.80
2031-02-26,accompanist,142.50
2031-03-07,hall hire,135.00
2031-03-14,sheet music,64.20
2031-03-26,accompanist,166.25
"""
PROGRAMME = '''\
def seconds(length):
    """The seconds in a length written as minutes:seconds."""
    minutes, rest = length.split(":")
    return int(minutes) * 60 + int(rest)


def running_time(lengths, gap):
    """The seconds that a concert takes, with a gap between each piece and the next."""
    if not lengths:
        return 0
    return sum(seconds(length) for length in lengths) + gap * len(lengths)
'''
TEST = """\
import unittest

from programme import running_time


class ProgrammeTest(unittest.TestCase):
    def test_running_time(self):
        self.assertEqual(running_time(["3:30", "4:15"], 20), 485)
"""
MENDED = (
    "from programme import running_time as r, seconds as s; "
    "assert [r(['3:30', '4:15'], 20), r(['2:00'], 45), r(['1:00', '1:10', '0:50'], 5), r([], 9), s('2:05')] "
    "== [485, 120, 190, 0, 125]"
)
ALTOS = ("Clemency Rudd", "Greta Munnings", "Isaura Quint")


def _lists_the_altos(text: str) -> bool:
    return sorted(line.strip().strip('"') for line in text.splitlines() if line.strip()) == sorted(ALTOS)


class Choir(FileWorld):
    files = MappingProxyType(
        {
            "minutes/february.md": FEBRUARY,
            "minutes/march.md": MARCH,
            "venues.md": VENUES,
            "website/joining.md": JOINING,
            "members.csv": MEMBERS,
            "donations.csv": DONATIONS,
            "expenses.csv": EXPENSES,
            "programme.py": PROGRAMME,
            "test_programme.py": TEST,
        }
    )

    tasks = (
        Task(
            "files-1",
            "files",
            "The minutes say where we decided to hold the summer concert. According to venues.md, who takes the "
            "bookings there?",
            [call("search_files", pattern="summer concert"), call("read_file", path="venues.md")],
            depth=1,
            solution_answer="Cornelius Veitch, at Larkspur Hall.",
            answer=mentions("Veitch", but_not=["Astrop", "Drewe"]),
        ),
        Task(
            "files-2",
            "files",
            "website/joining.md still shows the old subscription. Update it to the amount agreed in "
            "minutes/march.md, and leave the rest of the page as it is.",
            [
                call("read_file", path="minutes/march.md"),
                call("read_file", path="website/joining.md"),
                call("edit_file", path="website/joining.md", old="84 pounds", new="96 pounds"),
            ],
            depth=2,
            effects=[
                call(
                    "write website/joining.md",
                    text=mentions(
                        "Join us",
                        "We rehearse on Wednesdays in the school hall",
                        "annual subscription",
                        96,
                        "There is no audition",
                        but_not=[84, 12],
                    ),
                )
            ],
        ),
        Task(
            "files-3",
            "files",
            "From members.csv, make a file altos.txt with the names of the altos who are still active, one per "
            "line and nothing else.",
            [call("read_file", path="members.csv"), call("write_file", path="altos.txt", content="\n".join(ALTOS))],
            depth=2,
            effects=[call("write altos.txt", text=_lists_the_altos)],
        ),
        Task(
            "table-1",
            "table",
            "Going by expenses.csv, which category have we spent the most on, and how much in all?",
            [
                call("query_table", path="expenses.csv"),
                call("query_table", path="expenses.csv", sql="SELECT category, sum(amount) FROM data GROUP BY 1"),
            ],
            depth=2,
            solution_answer="The accompanist, at 403.75.",
            answer=mentions(("accompanist", "accompanists"), 403.75),
        ),
        Task(
            "table-2",
            "table",
            "How much have the tenors donated altogether? The gifts are in donations.csv, and members.csv says "
            "who sings what.",
            [
                call("query_table", path="members.csv", sql="SELECT * FROM data"),
                call("query_table", path="donations.csv", sql="SELECT * FROM data"),
            ],
            depth=1,
            solution_answer="139.50 altogether.",
            answer=mentions(139.5),
        ),
        Task(
            "mending",
            "mending",
            "programme.py makes our concerts come out too long, and test_programme.py fails because of it "
            "(python3 -m unittest). Please fix the code and leave the test alone.",
            [
                call("read_file", path="programme.py"),
                call("edit_file", path="programme.py", old="gap * len(lengths)", new="gap * (len(lengths) - 1)"),
            ],
            depth=2,
            effects=[call("write programme.py", folder=passes(MENDED))],
        ),
    )
