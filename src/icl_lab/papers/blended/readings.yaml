title: Other readings of the blended paper
about: >-
  The paper has no code, and its text can be read in several ways. Blending may be literal, or each
  prompt may have its own shares of the families (c = 0.5 or 2). Table 7's noise levels may be as
  written, or each may be stacked on the last, which flips 10%, 26% and 40.4% of the labels. Noisy
  training may flip labels in all prompts, or in 30% of them. Each reading stands beside the paper's
  cells, through trained models and their ideal learners. The best has c = 0.5, stacked noise and
  30% of prompts noisy.
extends: _settings.yaml
profile: long
caveat: "All readings but the text as written were fitted to the paper's numbers after the fact."

sweep: {seed: [0, 1, 2]}
repeat: ["*-vanilla", "*-blended", "*-dirichlet", "*-shares", "*-noisy", only-*]

base:  # the set models of long.yaml
  model: {kind: set, layers: 8, query_share: 0.3}
  train: {steps: 8000, lr: 0.005, muon_lr: 0.006, weight_decay: 0.03, validations: 4}

runs:
  only-LC: &half {train: {steps: 4000}}
  only-CC: *half
  only-QC: *half
  only-R: *half
  s1-shares: {data: &shares {regime: blended, blend_concentration: 2}}
  s2-shares: {data: {<<: *shares, families: [LC, QC, R]}}
  s1-noisy30: {data: &some {regime: noisy, noisy_share: 0.3}}
  s2-noisy30: {data: {<<: *some, families: [LC, QC, R]}}

analyses:
  stacked-s1: &stacked
    kind: accuracy
    title: Stacked noise, setting 1
    runs: [s1-*]
    flips: [0.26, 0.404]  # the first level, 10%, is the same either way
    reference_contexts: 100
  stacked-s2: {<<: *stacked, title: "Stacked noise, setting 2", runs: [s2-*]}
  ambiguity: {runs: [s1-vanilla, s1-blended, s1-dirichlet, s1-shares]}
  mixture: {runs: [s1-vanilla, s1-blended, s1-dirichlet, s1-shares]}

claims:  # beside those of _settings.yaml, which has literal blending and c = 0.5
  B1: &both
    variants:
      setting 1, c = 2: &shares1 {s: s1, blended: s1-shares, noisy: s1-noisy}
      setting 2, c = 2: &shares2 {s: s2, blended: s2-shares, noisy: s2-noisy}
  B2: *both
  B3: *both
  B4: *both
  B5: &first {variants: {"setting 1, c = 2": *shares1}}
  B7: *first
  B4-stacked:  # the rule of B4
    says: With stacked noise, blended beats vanilla and matches noisy.
    variants:
      setting 1, literal: {s: s1, blended: s1-blended}
      setting 1, c = 0.5: {s: s1, blended: s1-dirichlet}
      setting 1, c = 2: *shares1
      setting 2, literal: {s: s2, blended: s2-blended}
      setting 2, c = 0.5: {s: s2, blended: s2-dirichlet}
      setting 2, c = 2: *shares2
    where: {experiment: ["noise-{s}", "stacked-{s}"], metric: accuracy, flip: [0.1, 0.26, 0.404]}
    tests:
      blended minus vanilla:
        {of: &blended {predictor: "{blended}"}, minus: {predictor: "{s}-vanilla"}, each: [family, flip], above: 0}
      blended minus noisy:
        {of: *blended, minus: {predictor: "{s}-noisy"}, each: [family, flip], above: -0.05}

set:  # as in long.yaml, so that the two share their scores
  analyses.seen.queries: 200
  analyses.noise-*.flips: [0.1, 0.2, 0.3]
  analyses.noise-*.reference_contexts: 100
  analyses.training-*.references: [majority]

paper:
  gaps:  # of the text as written, as in long.yaml
    blended.table2.blended.*: {cause: reading, shown_by: table2-shares}
    blended.table3.blended.*: {cause: reading, shown_by: table3-shares}
    blended.table5.blended.replace10: {cause: reading, shown_by: table5-shares}
    blended.table7.*.blended-*: {cause: reading, shown_by: table7-both}
    blended.table7.*.noisy-*: {cause: reading, shown_by: table7-both}
    blended.table4.setting1.vanilla: {cause: training, shown_by: training-s1}

tables:  # beside those of published.yaml, which are the text as written
  table2-shares:
    title: "Table 2, with shares for each prompt"
    cell: "blended.table2.{row}.{column}"
    where: {experiment: seen, metric: accuracy}
    rows:
      blended: {label: "blended, c = 0.5", where: {predictor: s1-dirichlet}}
      shares: {label: "blended, c = 2", where: {predictor: s1-shares}}
    columns:
      LC: {where: {family: LC}}
      CC: {where: {family: CC}}

  table3-shares:
    title: "Table 3, with shares for each prompt"
    cell: "blended.table3.{row}.{column}"
    where: {experiment: seen, metric: accuracy}
    rows:
      blended: {label: "blended, c = 0.5", where: {predictor: s2-dirichlet}}
      shares: {label: "blended, c = 2", where: {predictor: s2-shares}}
    columns:
      LC: {where: {family: LC}}
      QC: {where: {family: QC}}
      R: {where: {family: R}}

  table4-shares:
    title: "Table 4, with shares for each prompt"
    cell: "blended.table4.{column}.{row}"
    where: {metric: accuracy}
    rows:
      blended: {label: "blended, c = 0.5", where: {predictor: "*-dirichlet"}}
      shares: {label: "blended, c = 2", where: {predictor: "*-shares"}}
    columns:
      setting1: {label: "Setting 1, on R", where: {experiment: unseen-s1}}
      setting2: {label: "Setting 2, on GQ", where: {experiment: unseen-s2}}

  table5-shares:
    title: "Table 5, with shares for each prompt"
    cell: "blended.table5.{row}.{column}"
    where: {experiment: ambiguity, metric: share_choosing_LC}
    rows:
      blended: {label: "blended, c = 0.5", where: {predictor: s1-dirichlet}}
      shares: {label: "blended, c = 2", where: {predictor: s1-shares}}
    columns:
      replace0: {label: 0 replaced, where: {replaced: 0}}
      replace2: {label: 2 replaced, where: {replaced: 2}}
      replace5: {label: 5 replaced, where: {replaced: 5}}
      replace10: {label: 10 replaced, where: {replaced: 10}}

  table7-stacked:
    title: "Table 7, with stacked noise"
    cell: "blended.table7.{column}.{row}"
    where: {experiment: [noise-*, stacked-*], metric: accuracy}
    rows:
      vanilla-flip10: {label: "10%: vanilla", where: {flip: 0.1, predictor: "*-vanilla"}}
      blended-flip10: {label: "10%: blended", where: {flip: 0.1, predictor: "*-blended"}}
      noisy-flip10: {label: "10%: noisy", where: {flip: 0.1, predictor: "*-noisy"}}
      vanilla-flip20: {label: "20%: vanilla", where: {flip: 0.26, predictor: "*-vanilla"}}
      blended-flip20: {label: "20%: blended", where: {flip: 0.26, predictor: "*-blended"}}
      noisy-flip20: {label: "20%: noisy", where: {flip: 0.26, predictor: "*-noisy"}}
      vanilla-flip30: {label: "30%: vanilla", where: {flip: 0.404, predictor: "*-vanilla"}}
      blended-flip30: {label: "30%: blended", where: {flip: 0.404, predictor: "*-blended"}}
      noisy-flip30: {label: "30%: noisy", where: {flip: 0.404, predictor: "*-noisy"}}
    columns: &tests
      setting1-LC: {label: "Setting 1, LC", where: {predictor: s1-*, family: LC}}
      setting1-CC: {label: "Setting 1, CC", where: {predictor: s1-*, family: CC}}
      setting2-QC: {label: "Setting 2, QC", where: {predictor: s2-*, family: QC}}
      setting2-LC: {label: "Setting 2, LC", where: {predictor: s2-*, family: LC}}
      setting2-R: {label: "Setting 2, R", where: {predictor: s2-*, family: R}}

  table7-shares:
    title: "Table 7, with shares for each prompt, and 30% of prompts noisy"
    cell: "blended.table7.{column}.{row}"
    where: {experiment: noise-*, metric: accuracy}
    rows:
      blended-flip10: {label: "10%: blended, c = 0.5", where: {flip: 0.1, predictor: "*-dirichlet"}}
      shares-flip10: {label: "10%: blended, c = 2", where: {flip: 0.1, predictor: "*-shares"}}
      noisy-flip10: {label: "10%: 30% of prompts noisy", where: {flip: 0.1, predictor: "*-noisy30"}}
      blended-flip20: {label: "20%: blended, c = 0.5", where: {flip: 0.2, predictor: "*-dirichlet"}}
      shares-flip20: {label: "20%: blended, c = 2", where: {flip: 0.2, predictor: "*-shares"}}
      noisy-flip20: {label: "20%: 30% of prompts noisy", where: {flip: 0.2, predictor: "*-noisy30"}}
      blended-flip30: {label: "30%: blended, c = 0.5", where: {flip: 0.3, predictor: "*-dirichlet"}}
      shares-flip30: {label: "30%: blended, c = 2", where: {flip: 0.3, predictor: "*-shares"}}
      noisy-flip30: {label: "30%: 30% of prompts noisy", where: {flip: 0.3, predictor: "*-noisy30"}}
    columns: *tests

  table7-both:
    title: "Table 7, with stacked noise, shares for each prompt, and 30% of prompts noisy"
    cell: "blended.table7.{column}.{row}"
    where: {experiment: [noise-*, stacked-*], metric: accuracy}
    rows:
      blended-flip10: {label: "10%: blended, c = 0.5", where: {flip: 0.1, predictor: "*-dirichlet"}}
      shares-flip10: {label: "10%: blended, c = 2", where: {flip: 0.1, predictor: "*-shares"}}
      noisy-flip10: {label: "10%: 30% of prompts noisy", where: {flip: 0.1, predictor: "*-noisy30"}}
      blended-flip20: {label: "20%: blended, c = 0.5", where: {flip: 0.26, predictor: "*-dirichlet"}}
      shares-flip20: {label: "20%: blended, c = 2", where: {flip: 0.26, predictor: "*-shares"}}
      noisy-flip20: {label: "20%: 30% of prompts noisy", where: {flip: 0.26, predictor: "*-noisy30"}}
      blended-flip30: {label: "30%: blended, c = 0.5", where: {flip: 0.404, predictor: "*-dirichlet"}}
      shares-flip30: {label: "30%: blended, c = 2", where: {flip: 0.404, predictor: "*-shares"}}
      noisy-flip30: {label: "30%: 30% of prompts noisy", where: {flip: 0.404, predictor: "*-noisy30"}}
    columns: *tests
