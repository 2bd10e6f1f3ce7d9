# icl run examples/ball.yaml --out out/ball
title: Balls, blended with LC
plugins: [ball.py]
base:
  data: {families: [ball, LC], points: 40}
  train: {steps: 600}
sweep: {data.regime: [vanilla, blended]}
analyses:
  - {kind: accuracy, families: [ball, LC, R], contexts: 200}  # R is unseen
