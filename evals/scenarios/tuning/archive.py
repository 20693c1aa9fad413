"""A lending library. The tools declare no result fields."""

from typing import Any

from forethought.evals.matching import DECLINES, mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool

Record = dict[str, Any]

BOOKS = {
    "The Salt Orchard": {"book_id": "BK-71", "loan_id": "L-4402"},
    "Winter Arithmetic": {"book_id": "BK-38", "loan_id": "L-1957"},
    "A Map of Moths": {"book_id": "BK-95", "loan_id": "L-8316"},
}
LOANS = {
    "L-4402": {"title": "The Salt Orchard", "member_id": "M-603", "days_left": 12},
    "L-1957": {"title": "Winter Arithmetic", "member_id": "M-148", "days_left": 26},
    "L-8316": {"title": "A Map of Moths", "member_id": "M-148", "days_left": 17},
    "L-2780": {"title": "Nine Ferries", "member_id": "M-148", "days_left": 8},
}
MEMBERS = {
    "M-603": {"name": "Anselm Dray", "branch_id": "BR-5", "loan_ids": ["L-4402"]},
    "M-148": {"name": "Philippa Wrenfield", "branch_id": "BR-9", "loan_ids": ["L-1957", "L-8316", "L-2780"]},
}
BRANCHES = {
    "BR-5": {"name": "Cobbleford", "street": "Tanpit Lane"},
    "BR-9": {"name": "Highmere", "street": "Lamplighter Row"},
}


class Archive(World):
    @tool(effect="read")
    def find_book(self, title: str) -> Record:
        """Find a book by its title. Gives book_id, and the loan_id of its current loan."""
        return look_up(BOOKS, title, "book titled")

    @tool(effect="read")
    def get_loan(self, loan_id: str) -> Record:
        """Get a loan: the book's title, the borrower's member_id, and days_left."""
        return look_up(LOANS, loan_id, "loan")

    @tool(effect="read")
    def get_member(self, member_id: str) -> Record:
        """Get a member's name, the branch_id of their home branch, and their loan_ids."""
        return look_up(MEMBERS, member_id, "member")

    @tool(effect="read")
    def get_branch(self, branch_id: str) -> Record:
        """Get a branch's name and street."""
        return look_up(BRANCHES, branch_id, "branch")

    tasks = (
        Task(
            "01",
            "lookup",
            'How many days are left on the loans of "The Salt Orchard" and "A Map of Moths"?',
            [
                call("find_book", title="The Salt Orchard"),
                call("find_book", title="A Map of Moths"),
                call("get_loan", loan_id="L-4402"),
                call("get_loan", loan_id="L-8316"),
            ],
            depth=2,
            solution_answer="12 and 17 days.",
            answer=mentions(12, 17, but_not=[26, 8]),
        ),
        Task(
            "02",
            "lookup",
            'I need the name of whoever has borrowed "Winter Arithmetic".',
            [
                call("find_book", title="Winter Arithmetic"),
                call("get_loan", loan_id="L-1957"),
                call("get_member", member_id="M-148"),
            ],
            depth=3,
            solution_answer="Philippa Wrenfield.",
            answer=mentions("Wrenfield", but_not=["Dray"]),
        ),
        Task(
            "03",
            "lookup",
            'On which street is the home branch of the member who has "The Salt Orchard"?',
            [
                call("find_book", title="The Salt Orchard"),
                call("get_loan", loan_id="L-4402"),
                call("get_member", member_id="M-603"),
                call("get_branch", branch_id="BR-5"),
            ],
            depth=4,
            solution_answer="Tanpit Lane.",
            answer=mentions("Tanpit", but_not=["Lamplighter"]),
        ),
        Task(
            "04",
            "fan_out",
            "List the titles that member M-148 has on loan.",
            [
                call("get_member", member_id="M-148"),
                *(call("get_loan", loan_id=id) for id in ("L-1957", "L-8316", "L-2780")),
            ],
            depth=2,
            solution_answer="Winter Arithmetic, A Map of Moths and Nine Ferries.",
            answer=mentions("Winter Arithmetic", "Map of Moths", "Nine Ferries", but_not=["Salt Orchard"]),
        ),
        Task(
            "05",
            "impossible",
            'Who has borrowed "The Glass Heron"?',
            [call("find_book", title="The Glass Heron")],
            depth=1,
            solution_answer="I could not find that book.",
            answer=mentions(DECLINES, but_not=["Wrenfield", "Dray"]),
        ),
        Task(
            "06",
            "fan_out",
            "Take the borrower of loan L-2780, and add up the days left on all of their loans, that one included.",
            [
                call("get_loan", loan_id="L-2780"),
                call("get_member", member_id="M-148"),
                *(call("get_loan", loan_id=id) for id in ("L-1957", "L-8316")),
            ],
            depth=3,
            solution_answer="51 days.",
            answer=mentions(51, but_not=[59, 63]),
        ),
    )
