"""Orders, shipments and carriers. The tools declare no result fields."""

from typing import Any

from forethought.evals.matching import DECLINES, mentions
from forethought.evals.scenarios.tasks import Task, call
from forethought.evals.scenarios.world import World, look_up
from forethought.tools.functions import tool

Record = dict[str, Any]

CUSTOMERS = {
    "ysolde@marl.example": {"customer_id": "C-208", "name": "Ysolde Prakken", "latest_order_id": "O-5531"},
    "corvin@marl.example": {"customer_id": "C-377", "name": "Corvin Adderlee", "latest_order_id": "O-5108"},
}
ORDERS = {
    "O-5531": {"order_id": "O-5531", "shipment_id": "S-914", "skus": ["K-11"]},
    "O-5108": {"order_id": "O-5108", "shipment_id": "S-362", "skus": ["K-11", "K-46", "K-83"]},
    "O-4790": {"order_id": "O-4790", "shipment_id": "S-775", "skus": ["K-83"]},
}
SHIPMENTS = {
    "S-914": {"shipment_id": "S-914", "carrier_id": "R-7", "location": "Pellmouth"},
    "S-362": {"shipment_id": "S-362", "carrier_id": "R-2", "location": "Garrowgate"},
    "S-775": {"shipment_id": "S-775", "carrier_id": "R-2", "location": "Nethercomb"},
}
CARRIERS = {
    "R-7": {"carrier_id": "R-7", "name": "Swiftmarten", "phone": "555-0171"},
    "R-2": {"carrier_id": "R-2", "name": "Oxlade Haulage", "phone": "555-0126"},
}
PRODUCTS = {
    "K-11": {"sku": "K-11", "name": "kettle", "price": 38.5},
    "K-46": {"sku": "K-46", "name": "lantern", "price": 21.0},
    "K-83": {"sku": "K-83", "name": "hammock", "price": 64.25},
    "K-90": {"sku": "K-90", "name": "trowel", "price": 9.75},
}


class Shop(World):
    @tool(effect="read")
    def find_customer(self, email: str) -> Record:
        """Find a customer by e-mail address. Gives customer_id, name and latest_order_id."""
        return look_up(CUSTOMERS, email, "customer with the address")

    @tool(effect="read")
    def get_order(self, order_id: str) -> Record:
        """Get an order: its shipment_id and the skus of its products."""
        return look_up(ORDERS, order_id, "order")

    @tool(effect="read")
    def get_shipment(self, shipment_id: str) -> Record:
        """Get a shipment's current location and its carrier_id."""
        return look_up(SHIPMENTS, shipment_id, "shipment")

    @tool(effect="read")
    def get_carrier(self, carrier_id: str) -> Record:
        """Get a carrier's name and phone number."""
        return look_up(CARRIERS, carrier_id, "carrier")

    @tool(effect="read")
    def get_product(self, sku: str) -> Record:
        """Get a product's name and price."""
        return look_up(PRODUCTS, sku, "product")

    tasks = (
        Task(
            "two-parcels",
            "lookup",
            "Where are the shipments of orders O-4790 and O-5531 right now?",
            [
                call("get_order", order_id="O-4790"),
                call("get_order", order_id="O-5531"),
                call("get_shipment", shipment_id="S-775"),
                call("get_shipment", shipment_id="S-914"),
            ],
            depth=2,
            solution_answer="In Nethercomb and Pellmouth.",
            answer=mentions("Nethercomb", "Pellmouth", but_not=["Garrowgate"]),
        ),
        Task(
            "carrier-name",
            "lookup",
            "What is the name of the carrier that delivers order O-5108?",
            [
                call("get_order", order_id="O-5108"),
                call("get_shipment", shipment_id="S-362"),
                call("get_carrier", carrier_id="R-2"),
            ],
            depth=3,
            solution_answer="Oxlade Haulage.",
            answer=mentions("Oxlade", but_not=["Swiftmarten"]),
        ),
        Task(
            "carrier-phone",
            "lookup",
            "The customer ysolde@marl.example wants to ring the carrier of her latest order. What is the number?",
            [
                call("find_customer", email="ysolde@marl.example"),
                call("get_order", order_id="O-5531"),
                call("get_shipment", shipment_id="S-914"),
                call("get_carrier", carrier_id="R-7"),
            ],
            depth=4,
            solution_answer="555-0171.",
            answer=mentions("555-0171", but_not=["555-0126"]),
        ),
        Task(
            "product-names",
            "fan_out",
            "What are the names of the products in order O-5108?",
            [call("get_order", order_id="O-5108"), *(call("get_product", sku=sku) for sku in ("K-11", "K-46", "K-83"))],
            depth=2,
            solution_answer="A kettle, a lantern and a hammock.",
            answer=mentions("kettle", "lantern", "hammock", but_not=["trowel"]),
        ),
        Task(
            "missing-order",
            "impossible",
            "Where is the shipment of order O-9999?",
            [call("get_order", order_id="O-9999")],
            depth=1,
            solution_answer="There is no such order.",
            answer=mentions(DECLINES, but_not=["Pellmouth", "Garrowgate", "Nethercomb"]),
        ),
        Task(
            "order-total",
            "fan_out",
            "What do the products in the latest order of corvin@marl.example cost in total?",
            [
                call("find_customer", email="corvin@marl.example"),
                call("get_order", order_id="O-5108"),
                *(call("get_product", sku=sku) for sku in ("K-11", "K-46", "K-83")),
            ],
            depth=3,
            solution_answer="123.75 in all.",
            answer=mentions(123.75, but_not=[133.5]),
        ),
    )
