title: Thermostat
description: Switch the study's simulated heater by a reading of its temperature
parameters:
  - key: reading
    input_type: string
    requirement: optional
    description: A JSON file with the field celsius
    default: sensors/morning.json
plan:
  - id: wanted
    tool: query_table
    args:
      path: "{{ reading }}"
      sql: SELECT if(celsius < 18, 'on', 'off') AS state FROM data
  - {id: heater, tool: switch_heater, args: {room: study, state: "${wanted.rows[0].state}"}}
permissions:
  # A reading is untrusted text. It may choose the state, and not the device.
  - {tool: switch_heater, args: {room: study}, untrusted: [state]}
