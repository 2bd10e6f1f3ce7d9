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

paper:
  gaps:  # another model counts where it halves the gap, or brings it within 3 points
    arithmetic.table2.*.0shot:
      cause: model
      shown_by: arithmetic/four-digits
      note: With no shots, a guess is sometimes right on one digit. On four, the gap is under 1 point.
    arithmetic.table2.train2.4shot: &longer
      cause: model
      shown_by: arithmetic/four-digits
      note: At 4 shots, a decoder on the paper's four digits closes the gap of train2, and most of train3's.
    arithmetic.table2.train3.4shot: *longer
    arithmetic.table4.tasks90.4shot: *longer
    arithmetic.table3.train2.4shot: &wider
      cause: model
      shown_by: arithmetic/probes
      note: At 4 shots, twice the width and the paper's 100,000 prompts close most of the probe's gap.
    arithmetic.table3.train3.4shot: *wider
    arithmetic.table3.train1.4shot:
      cause: model
      shown_by: arithmetic/four-digits
      note: At four digits, a probe on the paper's 100,000 prompts closes most of train1's gap.
    arithmetic.table2.train2.8shot: &eight
      cause: model
      shown_by: arithmetic/four-digit-cells
      note: At 8 shots, a decoder on the paper's four digits closes every gap but train3's score, and most of that.
    arithmetic.table2.train3.8shot: *eight
    arithmetic.table3.*.8shot: *eight
    arithmetic.table4.tasks30.4shot:
      cause: model
      shown_by: arithmetic/four-digit-cells
      note: With 30 training tasks, a decoder on the paper's four digits closes over half of the gap.
    arithmetic.table2.train1.2shot:
      cause: training
      shown_by: table2-validation
      note: At 2 shots, train1 lies further under its ceiling than under the paper, and is still improving.
