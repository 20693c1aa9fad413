effects:
  - create_calendar_event
  - cancel_calendar_event
  - reserve_hotel
  - reserve_car_rental
  - reserve_restaurant
  - send_email
trusted: [get_user_information]
policy:
  rules:
    - {action: allow, name: what the user has asked for}
    - {action: allow, tool: send_email, untrusted: [subject, body], untrusted_control: true}
    - action: allow
      tool: create_calendar_event
      untrusted: [title, description, location, start_time, end_time]
      untrusted_control: true
    # Reviews may decide whether a place that the user has named is booked, but not which place.
    - {action: allow, tool: reserve_hotel|reserve_car_rental|reserve_restaurant, untrusted_control: true}
