# forethought run --plan examples/count-lines.yaml --params "pattern=docs/*.md"
goal: Count the lines of the files that match a pattern
steps:
  - id: found
    tool: list_files
    args: {pattern: "${params.pattern}"}
  - id: texts
    tool: read_file
    for_each: "${found.files}"
    args: {path: "${item}"}
  - id: total
    tool: calculate
    when: len(${found.files}) > 0
    args: {expression: "sum(${texts[*].total_lines})"}
