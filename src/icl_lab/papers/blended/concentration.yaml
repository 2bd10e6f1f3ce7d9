title: From literal blending to vanilla
about: >-
  Each training prompt draws its shares of LC and CC from a Dirichlet. The lower its concentration,
  the purer the prompts; null is literal blending. R is never trained on.

base:
  data: {kind: functions, families: [LC, CC], regime: blended}

sweep:
  data.blend_concentration: [null, 8, 2, 0.5, 0.1, 0.02]

runs:
  vanilla: {data: {regime: vanilla}}

analyses:
  pure:
    kind: accuracy
    title: Contexts of one function
    families: [LC, CC, R]
  flipped:
    kind: accuracy
    title: With 20% of the labels flipped
    flips: [0.2]
