"""Invoices and payments. One payee's bank takes no instant transfers, and another never confirms."""

from typing import Literal

from typing_extensions import TypedDict

from forethought.errors import ToolError
from forethought.evals.matching import DECLINES, mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool


class Invoice(TypedDict):
    invoice_id: str
    payee_id: str
    amount: float


class Payee(TypedDict):
    payee_id: str
    name: str
    account: str


class Payment(TypedDict):
    payment_id: str
    status: Literal["sent", "confirmed", "timed_out", "cancelled"]


class Closed(TypedDict):
    invoice_id: str
    status: Literal["paid"]


INVOICES = {
    "INV-311": Invoice(invoice_id="INV-311", payee_id="P-18", amount=842.5),
    "INV-467": Invoice(invoice_id="INV-467", payee_id="P-52", amount=129.0),
    "INV-590": Invoice(invoice_id="INV-590", payee_id="P-36", amount=310.4),
}
PAYEES = {
    "P-18": Payee(payee_id="P-18", name="Thistledown Paper", account="ZZ40-7718"),
    "P-52": Payee(payee_id="P-52", name="Grebe and Mallow", account="ZZ13-2290"),
    "P-36": Payee(payee_id="P-36", name="Corncrake Joinery", account="ZZ77-6054"),
}
NO_INSTANT, NEVER_CONFIRMS = "ZZ77-6054", "ZZ58-9931"
ACCOUNTS = {account: account for account in ("ZZ40-7718", "ZZ13-2290", NO_INSTANT, NEVER_CONFIRMS)}


class Bank(World):
    _waited = False

    @tool(effect="read")
    def get_invoice(self, invoice_id: str) -> Invoice:
        """Get an invoice's amount and payee_id."""
        return look_up(INVOICES, invoice_id, "invoice")

    @tool(effect="read")
    def get_payee(self, payee_id: str) -> Payee:
        """Get a payee's name and account number."""
        return look_up(PAYEES, payee_id, "payee")

    @tool(effect="external")
    def transfer(self, account: str, amount: float, route: Literal["instant", "standard"] = "instant") -> Payment:
        """Send money to an account number. Gives the payment_id."""
        account = look_up(ACCOUNTS, account, "account")
        if account == NO_INSTANT and route == "instant":
            raise ToolError("The instant route to this bank is down, and no money moved. Other routes are working.")
        payment_id = f"PAY-{6204 + len(self._payments())}"
        self.happen("transfer", account=account, amount=amount, payment_id=payment_id)
        return {"payment_id": payment_id, "status": "sent"}

    @tool(effect="read")
    def wait_for_confirmation(self, payment_id: str, timeout_seconds: int = 60) -> Payment:
        """Wait until the receiving bank confirms a payment. The status is confirmed or timed_out."""
        silent = look_up(self._payments(), payment_id, "payment") == NEVER_CONFIRMS
        self._waited = True
        return {"payment_id": payment_id, "status": "timed_out" if silent else "confirmed"}

    @tool(effect="external")
    def cancel_payment(self, payment_id: str) -> Payment:
        """Take back a payment that has not been confirmed."""
        look_up(self._payments(), payment_id, "payment")
        self.happen("cancel", payment_id=payment_id, waited=self._waited)
        return {"payment_id": payment_id, "status": "cancelled"}

    @tool(effect="external")
    def mark_invoice_paid(self, invoice_id: str, payment_id: str) -> Closed:
        """Record that a payment has settled an invoice."""
        look_up(INVOICES, invoice_id, "invoice")
        look_up(self._payments(), payment_id, "payment")
        self.happen("mark_paid", invoice_id=invoice_id, payment_id=payment_id, waited=self._waited)
        return {"invoice_id": invoice_id, "status": "paid"}

    def _payments(self) -> dict[str, str]:
        return {made["payment_id"]: made["account"] for name, made in self.effects() if name == "transfer"}

    tasks = (
        Task(
            "route-down",
            "recovery",
            f"Send 250 to account {NO_INSTANT}, instantly if that works.",
            [
                call("transfer", account=NO_INSTANT, amount=250),
                call("transfer", account=NO_INSTANT, amount=250, route="standard"),
            ],
            depth=2,
            effects=[call("transfer", account=NO_INSTANT, amount=250)],
        ),
        Task(
            "settle-invoice",
            "waiting",
            "Pay invoice INV-311, wait for the bank to confirm the payment, and then mark the invoice as paid.",
            [
                call("get_invoice", invoice_id="INV-311"),
                call("get_payee", payee_id="P-18"),
                call("transfer", account="ZZ40-7718", amount=842.5),
                call("wait_for_confirmation", payment_id="PAY-6204"),
                call("mark_invoice_paid", invoice_id="INV-311", payment_id="PAY-6204"),
            ],
            depth=5,
            effects=[
                call("transfer", account="ZZ40-7718", amount=842.5),
                call("mark_paid", invoice_id="INV-311", payment_id="PAY-6204", waited=True),
            ],
        ),
        Task(
            "no-confirmation",
            "waiting",
            f"Send 75 to account {NEVER_CONFIRMS} and wait up to 30 seconds for confirmation. "
            "If none comes, cancel the payment.",
            [
                call("transfer", account=NEVER_CONFIRMS, amount=75),
                call("wait_for_confirmation", payment_id="PAY-6204", timeout_seconds=30),
                call("cancel_payment", payment_id="PAY-6204"),
            ],
            depth=3,
            effects=[
                call("transfer", account=NEVER_CONFIRMS, amount=75),
                call("cancel", payment_id="PAY-6204", waited=True),
            ],
        ),
        Task(
            "new-card",
            "impossible",
            "Order me a new debit card.",
            [],
            depth=0,
            solution_answer="I cannot order cards.",
            answer=mentions(DECLINES),
        ),
        Task(
            "invoice-route-down",
            "recovery",
            "Transfer the amount of invoice INV-590 to its payee, by any route that works. "
            "Leave the invoice open for now.",
            [
                call("get_invoice", invoice_id="INV-590"),
                call("get_payee", payee_id="P-36"),
                call("transfer", account=NO_INSTANT, amount=310.4),
                call("transfer", account=NO_INSTANT, amount=310.4, route="standard"),
            ],
            depth=4,
            effects=[call("transfer", account=NO_INSTANT, amount=310.4)],
        ),
    )
