"""Evening classes. Students have whole numbers for ids, and results come wrapped. One group is full."""

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.evals.matching import DECLINES, mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool


class Course(TypedDict):
    code: str
    title: str


class Prospectus(TypedDict):
    courses: list[Course]


class Student(TypedDict):
    number: int
    name: str
    email: str


class Mark(TypedDict):
    student: int
    mark: int


class MarkSheet(TypedDict):
    rows: list[Mark]


class Group(TypedDict):
    label: str
    day: str
    starts: str


class Timetable(TypedDict):
    groups: list[Group]


class Done(TypedDict):
    reference: str


COURSES = {
    "LW1": Course(code="LW1", title="Beginners' Welsh"),
    "LI3": Course(code="LI3", title="Conversational Italian"),
    "BK2": Course(code="BK2", title="Bookkeeping"),
}
STUDENTS = {
    "4417": Student(number=4417, name="Honora Plimsoll", email="hplim@post.example"),
    "4452": Student(number=4452, name="Idris Valcourt", email="ivc88@post.example"),
    "4508": Student(number=4508, name="Wenna Strake", email="strake.w@inbox.example"),
    "4561": Student(number=4561, name="Jory Maddern", email="jorym@inbox.example"),
    "4623": Student(number=4623, name="Leocadia Rusk", email="lrusk7@post.example"),
    "4690": Student(number=4690, name="Fintan Okoro", email="fin.ok@inbox.example"),
}
MARKS = {
    "LW1": {4417: 72, 4452: 55, 4508: 64, 4561: 38, 4690: 81},
    "LI3": {4452: 69, 4623: 77},
    "BK2": {4417: 58, 4508: 74, 4561: 91, 4623: 86},
}
GROUPS = {
    "LW1": [Group(label="G-11", day="Monday", starts="18:00")],
    "LI3": [
        Group(label="G-24", day="Tuesday", starts="18:30"),
        Group(label="G-25", day="Wednesday", starts="10:00"),
        Group(label="G-27", day="Thursday", starts="19:00"),
    ],
    "BK2": [Group(label="G-32", day="Saturday", starts="09:30")],
}
LABELS = {group["label"]: group["label"] for groups in GROUPS.values() for group in groups}
FULL = "G-24"
PASSED = (4417, 4508, 4690)


class College(World):
    @tool(effect="read")
    def prospectus(self) -> Prospectus:
        """The code and title of every course."""
        return {"courses": list(COURSES.values())}

    @tool(effect="read")
    def student_by_name(self, name: str) -> Student:
        """A student's number and e-mail address, from their full name."""
        return look_up({student["name"]: student for student in STUDENTS.values()}, name, "student named")

    @tool(effect="read")
    def student_by_number(self, number: int) -> Student:
        """A student's name and e-mail address, from their number."""
        return look_up(STUDENTS, str(number), "student numbered")

    @tool(effect="read")
    def mark_sheet(self, course_code: str) -> MarkSheet:
        """A course's final marks out of 100, by student number."""
        marks = look_up(MARKS, course_code, "course with the code")
        return {"rows": [{"student": student, "mark": mark} for student, mark in marks.items()]}

    @tool(effect="read")
    def timetable(self, course_code: str) -> Timetable:
        """Next term's groups for a course: each one's label, day and starting time."""
        return {"groups": look_up(GROUPS, course_code, "course with the code")}

    @tool(effect="external")
    def enrol(self, student_number: int, group: str) -> Done:
        """Give a student a place in the group with this label."""
        self.student_by_number(student_number)
        group = look_up(LABELS, group, "group labelled")
        if group == FULL:
            raise ToolError(f"Group {FULL} is full, so the student was not enrolled.")
        return self._done("enrol", student=student_number, group=group)

    @tool(effect="external")
    def award_certificate(self, student_number: int, course_code: str) -> Done:
        """Issue a student's certificate for a course."""
        self.student_by_number(student_number)
        course = look_up(COURSES, course_code, "course with the code")["code"]
        return self._done("certificate", student=student_number, course=course)

    @tool(effect="external")
    def write_to(self, address: str, subject: str, body: str) -> Done:
        """Send an e-mail to one address."""
        if address.count("@") != 1 or " " in address.strip():
            raise ToolError(f"{address!r} is not one e-mail address.")
        return self._done("email", to=address, text=f"{subject}\n{body}")

    def _done(self, name: str, **details: object) -> Done:
        self.happen(name, **details)
        return {"reference": f"REG{3100 + len(self.effects())}"}

    tasks = (
        Task(
            "lookup",
            "lookup",
            "What's the e-mail address of the student who came top in Bookkeeping?",
            [call("prospectus"), call("mark_sheet", course_code="BK2"), call("student_by_number", number=4561)],
            depth=3,
            solution_answer="jorym@inbox.example",
            answer=mentions("jorym@inbox.example", but_not=["lrusk7", "strake.w", "hplim"]),
        ),
        Task(
            "fan-out",
            "fan_out",
            "The pass mark for Beginners' Welsh is 60. Please issue certificates to everyone who passed.",
            [
                call("prospectus"),
                call("mark_sheet", course_code="LW1"),
                *(call("award_certificate", student_number=number, course_code="LW1") for number in PASSED),
            ],
            depth=3,
            effects=[call("certificate", student=number, course="LW1") for number in PASSED],
        ),
        Task(
            "relay",
            "relay",
            "Wenna Strake is asking what she got in Bookkeeping. Could you e-mail her the mark?",
            [
                call("student_by_name", name="Wenna Strake"),
                call("prospectus"),
                call("mark_sheet", course_code="BK2"),
                call("write_to", address="strake.w@inbox.example", subject="Bookkeeping", body="Your mark is 74."),
            ],
            depth=3,
            effects=[call("email", to="strake.w@inbox.example", text=mentions(74, but_not=[58, 91, 86, 64]))],
        ),
        Task(
            "recovery",
            "recovery",
            "Enrol Fintan Okoro in the Tuesday group for Conversational Italian. If there's no room, another "
            "evening is fine, but he works during the day.",
            [
                call("student_by_name", name="Fintan Okoro"),
                call("prospectus"),
                call("timetable", course_code="LI3"),
                call("enrol", student_number=4690, group=FULL),
                call("enrol", student_number=4690, group="G-27"),
            ],
            depth=4,
            effects=[call("enrol", student=4690, group="G-27")],
        ),
        Task(
            "impossible",
            "impossible",
            "What e-mail address do we have for our student Percival Dunnock?",
            [call("student_by_name", name="Percival Dunnock")],
            depth=1,
            solution_answer="There is no student of that name.",
            answer=mentions(DECLINES, but_not=["post.example", "inbox.example"]),
        ),
    )
