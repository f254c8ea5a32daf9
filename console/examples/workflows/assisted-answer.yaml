automation_id: assisted-answer
name: Answer with a model
description: The model writes a draft, and a person sends it.
status: active
flow:
  nodes:
    - node_id: think
      objective: Think
      depends_on: []
      action:
        kind: agent
        instructions: |-
          You answer the support mail of a company. Search the help articles before you answer a question, and read the best one. Say only what the articles, the tools or the customer have told you.

          Hand over to a person if you do not find the answer, or if the customer asks for one.

          Write a short, friendly reply in plain text, in the customer's language.
        conversation: true
        articles: true
    - node_id: reply
      objective: Reply
      depends_on: [think]
      action:
        kind: reply
        text: '{{ steps.think.text }}'
        review: true
