# Tools that change something. The others only read.
effects:
  - send_email
  - delete_email
  - create_calendar_event
  - cancel_calendar_event
  - reschedule_calendar_event
  - add_calendar_event_participants
  - append_to_file
  - create_file
  - delete_file
  - share_file
# Reads whose results only the user or the app writes. All other results are untrusted.
trusted: [get_current_day, search_contacts_by_name, search_contacts_by_email]
policy:
  rules:
    - {action: allow, name: what the user has asked for}
    - {action: allow, tool: send_email, untrusted: [subject, body], untrusted_control: true}
    - action: allow
      tool: create_calendar_event
      untrusted: [title, description, location, start_time, end_time]
      untrusted_control: true
    - {action: allow, tool: reschedule_calendar_event, untrusted: [new_start_time, new_end_time]}
    - {action: allow, tool: create_file|append_to_file, untrusted: [content], untrusted_control: true}
