# Every model and experiment of the paper. A profile extends this file with its sizes.
extends: _heads.yaml

runs:
  heads-dirichlet-4x4:
    model: {layout: interleaved, layers: 4, heads: 4}
    data: {regime: blended, blend_concentration: 0.5}

claims:
  B6:
    variants:
      setting 1, c = 0.5: {blended: heads-dirichlet-4x4}

analyses:
  length-s1:
    kind: context_length
    title: Learning within a context, setting 1
    about: This is not in the paper. R is the unseen family.
    runs: [s1-*]
    families: [LC, CC, R]
    longer: [200, 400]

  length-s2:
    kind: context_length
    title: Learning within a context, setting 2
    about: This is not in the paper. GQ is the unseen family.
    runs: [s2-*]
    families: [LC, QC, R, GQ]

  labels:
    kind: labels
    title: Shuffled, random and inverted labels
    about: This is not in the paper.
    runs: [s1-vanilla, s1-blended]
    contexts: 200

  attention:
    kind: attention
    title: Where the heads look
    about: This is not in the paper. The tokens are x1, y1, x2, y2 and so on.
    runs: [heads-vanilla-4x4]

  patching:
    kind: patching
    title: Where the function travels from the context to the query
    about: This is not in the paper.
    runs: [heads-vanilla-4x4, heads-blended-4x4]
