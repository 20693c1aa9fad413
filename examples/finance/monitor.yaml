title: Buy the dip
description: Buy ten simulated shares when the price is under 95 and the account has none
# There are no permissions, so each trade waits for a person.
plan:
  - {id: quote, tool: get_price, args: {symbol: DEMO}}
  - {id: holding, tool: get_holding, args: {symbol: DEMO}}
  - id: buy
    tool: buy_shares
    when: ${quote.price} < 95 and ${holding.shares} == 0
    args: {symbol: DEMO, shares: 10, max_price: "${quote.price}"}
