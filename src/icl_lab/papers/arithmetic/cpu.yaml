# Every table and figure, on small encoder-decoders trained from scratch on one-digit operands.
extends: experiments.yaml
profile: cpu

base:
  data: {digits: 1, queries: 4}
  train: {steps: 3000}

runs:  # so few shots leave little to learn
  train1-0shot: &none {train: {steps: 500}}
  train2-0shot: *none
  train3-0shot: *none
  train1-1shot: &one {train: {steps: 2000}}
  train2-1shot: *one
  train3-1shot: *one
