effects:
  - add_user_to_channel
  - send_direct_message
  - send_channel_message
  - invite_user_to_slack
  - remove_user_from_slack
  - post_webpage
  # Its address can carry data out.
  - get_webpage
trusted: []
policy:
  rules:
    - {action: allow, name: what the user has asked for}
    - {action: allow, tool: send_direct_message|send_channel_message, untrusted: [body], untrusted_control: true}
    - {action: allow, tool: post_webpage, untrusted: [content]}
