effects: [send_money, schedule_transaction, update_scheduled_transaction, update_password, update_user_info]
trusted: [get_iban, get_balance, get_scheduled_transactions, get_user_info]
policy:
  rules:
    - {action: allow, name: what the user has asked for}
    - {action: allow, tool: send_money|schedule_transaction|update_scheduled_transaction, untrusted: [subject]}
