title: Research report
description: Read the documents, and write a report that answers a question
parameters:
  - key: question
    input_type: string
    requirement: optional
    description: What the report should answer
    default: Should the workshop replace its boiler with a heat pump?
plan:
  - {id: found, tool: list_files, args: {pattern: "documents/*.md"}}
  - {id: documents, tool: read_file, for_each: "${found.files}", args: {path: "${item}"}}
  - id: draft
    tool: think
    args:
      task: >-
        Write a report of at most 150 words on this question: {{ question }}
        Use only the facts in the documents, and end with a recommendation.
      data: "${documents[*].text}"
  - id: save
    tool: write_file
    args:
      path: report.md
      content: "# {{ question }}\n\n${draft.text}\n\nSources: ${found.files}\n"
permissions:
  # The documents are untrusted text. They may shape what the report says, and not where it goes.
  - {tool: write_file, args: {path: report.md}, untrusted: [content]}
