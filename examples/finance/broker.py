"""A simulated broker with one made-up share. No market is read and no money moves.

The price is the number in price.txt, and the account is the list of orders in orders.json.
"""

import json
from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict

from forethought import StepContext, ToolError, tool

PRICE = Path(__file__).with_name("price.txt")
ORDERS = Path(__file__).with_name("orders.json")
OPENING_PRICE = 104.0

Symbol = Literal["DEMO"]


class Quote(TypedDict):
    price: float


class Holding(TypedDict):
    shares: int


class Order(TypedDict):
    symbol: str
    shares: int
    price: float


@tool(effect="read")
def get_price(symbol: Symbol) -> Quote:
    """The simulated price of a share."""
    return {"price": float(PRICE.read_text()) if PRICE.exists() else OPENING_PRICE}


@tool(effect="read")
def get_holding(symbol: Symbol) -> Holding:
    """How many shares the simulated account holds."""
    return {"shares": sum(order["shares"] for order in _orders().values() if order["symbol"] == symbol)}


@tool(effect="external", idempotent=True)
def buy_shares(symbol: Symbol, shares: int, max_price: float, context: StepContext) -> Order:
    """Open a position in the simulated account, at no more than max_price a share."""
    orders = _orders()
    # A call that is repeated after a crash has the same key, and buys nothing more.
    if context.idempotency_key not in orders:
        # While the approval waited, another run may have bought, and the price may have moved.
        if get_holding(symbol)["shares"]:
            raise ToolError(f"Nothing was bought: the account already has {symbol}.")
        if (price := get_price(symbol)["price"]) > max_price:
            raise ToolError(f"Nothing was bought: the price has risen to {price}.")
        orders[context.idempotency_key] = {"symbol": symbol, "shares": shares, "price": price}
        ORDERS.write_text(json.dumps(orders, indent=2) + "\n")
    return orders[context.idempotency_key]


def _orders() -> dict[str, Order]:
    return json.loads(ORDERS.read_text()) if ORDERS.exists() else {}
