extends: _future-work.yaml
title: Tasks in words
about: >-
  The same prompts, with each number written in digits or in English words, on the tasks with
  a ≠ 5. The operands have one digit, and z up to three.

runs:
  digits: {}
  words: {data: {notation: words}}
