# A small pretrained language model on both papers' tasks. Nothing is trained. It needs the hf extra.
title: SmolLM2-135M on the tasks of both papers
about: >-
  A pretrained language model of 135 million parameters reads each prompt as text. It is in neither
  paper. The contexts of points are a third as long as the blended paper's, and the operands have one
  digit.

base: {model: none}

runs:
  points: {data: {kind: functions, families: [LC, CC], dim: 3, points: 33}}
  arithmetic: {data: {kind: arithmetic, digits: 1, shots: 4}}

analyses:
  accuracy:
    kind: accuracy
    title: Two classes, after 32 examples
    runs: [points]
    contexts: 40
    queries: 10
    references: [&model hf:HuggingFaceTB/SmolLM2-135M, ceiling, knn, majority]

  exact_match:
    kind: exact_match
    title: Arithmetic, after 4 examples
    runs: [arithmetic]
    contexts: 200
    references: [*model, ceiling, blind]
