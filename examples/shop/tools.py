"""A simulated shop, for `make demo`: three look-ups that each need the one before."""

from typing import TypedDict

from forethought import ToolError, tool


class Order(TypedDict):
    item: str
    customer_id: str


class Customer(TypedDict):
    company: str
    depot_id: str


class Depot(TypedDict):
    city: str
    delivery_day: str


ORDERS = {
    "A17": Order(item="oak desk", customer_id="C-204"),
    "B52": Order(item="floor lamp", customer_id="C-881"),
}
CUSTOMERS = {
    "C-204": Customer(company="Example Bakery", depot_id="D-31"),
    "C-881": Customer(company="Sample Books", depot_id="D-75"),
}
DEPOTS = {
    "D-31": Depot(city="Ghent", delivery_day="Thursday"),
    "D-75": Depot(city="Porto", delivery_day="Monday"),
}


@tool(effect="read")
def get_order(order_id: str) -> Order:
    """Look up an order."""
    if order_id not in ORDERS:
        raise ToolError(f"There is no order {order_id}.")
    return ORDERS[order_id]


@tool(effect="read")
def get_customer(customer_id: str) -> Customer:
    """Look up a customer."""
    if customer_id not in CUSTOMERS:
        raise ToolError(f"There is no customer {customer_id}.")
    return CUSTOMERS[customer_id]


@tool(effect="read")
def get_depot(depot_id: str) -> Depot:
    """Look up the depot that delivers to a customer."""
    if depot_id not in DEPOTS:
        raise ToolError(f"There is no depot {depot_id}.")
    return DEPOTS[depot_id]
