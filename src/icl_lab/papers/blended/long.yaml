# The paper on well-trained models.
extends: _heads.yaml
profile: long
caveat: "Except in the tests of heads, these models ignore the order of their examples. The paper's GPT-2 reads them in order."

sweep: {seed: [0, 1, 2]}

runs:
  s1-vanilla: &set  # as in best.yaml
    model: {kind: set, layers: 8, query_share: 0.3}
    train: &recipe {steps: 8000, lr: 0.005, muon_lr: 0.006, weight_decay: 0.03, validations: 4}
  s1-blended: *set
  s1-dirichlet: *set
  s1-noisy: *set
  s2-vanilla: *set
  s2-blended: *set
  s2-dirichlet: *set
  s2-noisy: *set
  only-LC: &half {<<: *set, train: {<<: *recipe, steps: 4000}}  # as many LC prompts as s1-vanilla has
  only-CC: *half
  only-QC: *half
  only-R: *half

  heads-vanilla-4x4: &causal
    model: {mlp: gated, mlp_width: 128}
    train: &quick {recipe: quick, precision: auto, steps: 4000, lr: 0.004, muon_lr: 0.012, validations: 3, validation_contexts: 500}
  heads-blended-4x4: *causal
  heads-vanilla-8x4: &8x4  # wider, since 8 heads in a width of 64 stay short of 0.97 on LC
    model: {width: 128, mlp: gated, mlp_width: 128}
    train: &deep {<<: *quick, steps: 2500, lr: 0.003, muon_lr: 0.008, warmup_steps: 50}
  heads-blended-8x4: *8x4
  heads-vanilla-8x8: &8x8 {<<: *8x4, train: {<<: *deep, steps: 3500}}
  heads-blended-8x8: *8x8

set:  # fewer and smaller tests than in the cpu profile, since these models are deeper
  analyses.seen.queries: 200
  analyses.noise-*.flips: [0.1, 0.2, 0.3]
  analyses.noise-*.reference_contexts: 100
  analyses.training-*.references: [majority]
  analyses.head*.queries: 100
  analyses.heads-seen.contexts: 500
  analyses.heads-seen.references: [ceiling, majority]

paper:
  gaps:  # a reading counts where the best one halves the gap, or brings it within 3 points
    blended.table2.blended.*: &shares
      cause: reading
      shown_by: blended/readings
      note: In Tables 2 and 3, blending with shares for each prompt (c = 0.5) is within 1 point of the paper.
    blended.table3.blended.*: *shares
    blended.table5.blended.replace10:
      {<<: *shares, note: "In Table 5, at c = 0.5, blended's bias gives way to 10 replaced points, as the paper's does."}
    blended.table7.*.blended-*:
      {<<: *shares, note: "In Table 7, with c = 0.5 and stacked noise, every blended cell is within 3 points."}
    blended.table7.*.noisy-*:
      {<<: *shares, note: "In Table 7, stacked noise and 30% of prompts noisy more than halve the large gaps of noisy training."}
    blended.table4.setting1.vanilla:
      cause: training
      shown_by: training-s1
      note: In Table 4, vanilla's accuracy on R falls toward the paper's as it trains, and its ideal learner is within 3 points.
