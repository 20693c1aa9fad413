rules:
  - action: deny
    tool: shell
