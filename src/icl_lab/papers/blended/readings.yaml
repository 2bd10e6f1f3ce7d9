title: Other readings of the blended paper
about: >-
  The paper has no code, and its text can be read in several ways. Blending may be literal, or each
  prompt may have its own shares of the families (c = 0.5 or 2). Table 7's noise levels may be as
  written, or each may be stacked on the last, which flips 10%, 26% and 40.4% of the labels. Noisy
  training may flip labels in all prompts, or in 30% of them. Each reading stands beside the paper's
  cells, through trained models and their ideal learners.
extends: _settings.yaml
profile: long
caveat: "All readings but the text as written were fitted to the paper's numbers after the fact."

sweep: {seed: [0, 1, 2]}

base:  # the set models of long.yaml
  model: {kind: set, layers: 8, query_share: 0.3}
  train: {steps: 3000, batch_size: 64, lr: 0.005, muon_lr: 0.01, weight_decay: 0.03, validations: 4}

runs:
  s1-shares: {data: &shares {regime: blended, blend_concentration: 2}}
  s2-shares: {data: {<<: *shares, families: [LC, QC, R]}}
  s1-noisy30: {data: &some {regime: noisy, noisy_share: 0.3}}
  s2-noisy30: {data: {<<: *some, families: [LC, QC, R]}}

analyses:
  stacked-s1: &stacked
    kind: accuracy
    title: Stacked noise, setting 1
    runs: [s1-*]
    flips: [0.1, 0.26, 0.404]
  stacked-s2: {<<: *stacked, title: "Stacked noise, setting 2", runs: [s2-*]}
  ambiguity: {runs: [s1-vanilla, s1-blended, s1-dirichlet, s1-shares]}
  mixture: {runs: [s1-vanilla, s1-blended, s1-dirichlet, s1-shares]}
