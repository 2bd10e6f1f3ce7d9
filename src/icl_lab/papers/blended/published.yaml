# What the paper reports, and the tables that put our results beside it.
title: Blended training on function mixtures
about: >-
  A transformer sees 99 labelled points and labels a new one. In vanilla training one function
  labels a whole prompt; in blended training each point's family is drawn anew; noisy training is
  vanilla with 30% of the context's labels flipped. Setting 1 (s1) trains on linear (LC) and
  checkerboard (CC) functions, and setting 2 (s2) on linear, quadratic (QC) and threshold (R) ones.

paper:
  citation: >-
    Anonymous authors, "Unpacking In-Context Learning: Underlying Mechanism and Out-of-Distribution
    Generalization via Blended Training on Function Mixture", a paper under double-blind review.
  published: published.csv
  stated:
    model.kind: gpt2
    model.layout: interleaved
    train.steps: 300000
    train.batch_size: 64
    train.lr: 0.001
    data.dim: 3
    data.points: 100
    analyses.accuracy.contexts: 1000
    analyses.accuracy.queries: 2000
    analyses.mixture.contexts: 1000
    analyses.mixture.queries: 2000
    analyses.ambiguity.contexts: 100
  assumed:
    model.width: 256
    model.layers: 8
    model.heads: 8
    train.optimizer: adam
    train.warmup_steps: 0
    train.decay_share: 0
    analyses.ambiguity.queries: 2000
    analyses.heads.contexts: 1000
    analyses.heads.queries: 2000
  notes:
    - >-
      Blending is read literally: a prompt draws one function of each family, then a family for
      each point with equal odds. That reading fills the paper's cells. The models marked
      "c = 0.5" (named dirichlet) draw each prompt's family shares from a Dirichlet(0.5) instead,
      so that some of their prompts are nearly pure.
    - >-
      Noise flips each context label on its own, in every training prompt. Losses and scores use
      the clean labels.
    - The loss is cross-entropy at every point. R's threshold is standard normal.
    - >-
      Tables 4 and 6 print different values for the same models. One measurement answers both.
    - >-
      An ambiguous context has 99 points on which an LC and a CC function agree. Some are then
      replaced by points on which they differ, labelled by CC. A model chooses the function that it
      matches better on fresh queries, and ties are counted apart.
    - >-
      Heads are ranked by their raw drops in accuracy. Where a layer's summed drop cannot be told
      from zero, its heads' shares are undefined.
    - In the mixture test, each context point takes its label from LC or CC with equal odds.

tables:
  table2:
    title: "Table 2: accuracy on the training families, setting 1"
    about: Every test context is labelled by one function. Guessing scores 50.
    cell: "blended.table2.{row}.{column}"
    where: {experiment: seen, metric: accuracy, predictor: s1-*}
    rows: &regimes
      vanilla: {where: {predictor: "*-vanilla"}}
      blended: {where: {predictor: "*-blended"}}
      dirichlet: {label: "blended, c = 0.5", where: {predictor: "*-dirichlet"}}
      noisy: {where: {predictor: "*-noisy"}}
    columns:
      LC: {where: {family: LC}}
      CC: {where: {family: CC}}

  table3:
    title: "Table 3: accuracy on the training families, setting 2"
    cell: "blended.table3.{row}.{column}"
    where: {experiment: seen, metric: accuracy, predictor: s2-*}
    rows: *regimes
    columns:
      LC: {where: {family: LC}}
      QC: {where: {family: QC}}
      R: {where: {family: R}}

  table4:
    title: "Table 4: accuracy on a family never trained on"
    about: Mix is the best of the setting's one-family models on each context.
    cell: "blended.table4.{column}.{row}"
    where: {metric: accuracy}
    rows:
      vanilla: {where: {predictor: "*-vanilla"}}
      blended: {where: {predictor: "*-blended"}}
      dirichlet: {label: "blended, c = 0.5", where: {predictor: "*-dirichlet"}}
      LC: {label: LC only, where: {predictor: only-LC}}
      CC: {label: CC only, where: {predictor: only-CC}}
      QC: {label: QC only, where: {predictor: only-QC}}
      R: {label: R only, where: {predictor: only-R}}
      mix: {label: Mix, where: {predictor: mix}}
    columns: &unseen
      setting1: {label: "Setting 1, on R", where: {experiment: unseen-s1}}
      setting2: {label: "Setting 2, on GQ", where: {experiment: unseen-s2}}

  table5:
    title: "Table 5: the share of ambiguous contexts read as LC"
    about: The context fits an LC and a CC function, but for the replaced points, which fit CC.
    cell: "blended.table5.{row}.{column}"
    where: {experiment: ambiguity, metric: share_choosing_LC}
    rows: *regimes
    columns:
      replace0: {label: 0 replaced, where: {replaced: 0}}
      replace2: {label: 2 replaced, where: {replaced: 2}}
      replace5: {label: 5 replaced, where: {replaced: 5}}
      replace10: {label: 10 replaced, where: {replaced: 10}}

  table6:
    title: "Table 6: an unseen family, against training with noise"
    cell: "blended.table6.{column}.{row}"
    where: {metric: accuracy}
    rows: *regimes
    columns: *unseen

  table6-wins:
    title: "Beside Table 6: the share of contexts that each regime wins"
    about: The paper says that blended wins on over half of them.
    where: {metric: share_won}
    rows:
      vanilla: {where: {predictor: "*-vanilla"}}
      blended: {where: {predictor: "*-blended"}}
      noisy: {where: {predictor: "*-noisy"}}
      tie: {where: {predictor: tie}}
    columns: *unseen

  table7:
    title: "Table 7: accuracy with the context's labels flipped"
    cell: "blended.table7.{column}.{row}"
    where: {experiment: noise-*, metric: accuracy}
    rows:
      vanilla-flip10: {label: "10% flipped: vanilla", where: {flip: 0.1, predictor: "*-vanilla"}}
      blended-flip10: {label: "10% flipped: blended", where: {flip: 0.1, predictor: "*-blended"}}
      dirichlet-flip10: {label: "10% flipped: blended, c = 0.5", where: {flip: 0.1, predictor: "*-dirichlet"}}
      noisy-flip10: {label: "10% flipped: noisy", where: {flip: 0.1, predictor: "*-noisy"}}
      vanilla-flip20: {label: "20% flipped: vanilla", where: {flip: 0.2, predictor: "*-vanilla"}}
      blended-flip20: {label: "20% flipped: blended", where: {flip: 0.2, predictor: "*-blended"}}
      dirichlet-flip20: {label: "20% flipped: blended, c = 0.5", where: {flip: 0.2, predictor: "*-dirichlet"}}
      noisy-flip20: {label: "20% flipped: noisy", where: {flip: 0.2, predictor: "*-noisy"}}
      vanilla-flip30: {label: "30% flipped: vanilla", where: {flip: 0.3, predictor: "*-vanilla"}}
      blended-flip30: {label: "30% flipped: blended", where: {flip: 0.3, predictor: "*-blended"}}
      dirichlet-flip30: {label: "30% flipped: blended, c = 0.5", where: {flip: 0.3, predictor: "*-dirichlet"}}
      noisy-flip30: {label: "30% flipped: noisy", where: {flip: 0.3, predictor: "*-noisy"}}
    columns:
      setting1-LC: {label: "Setting 1, LC", where: {predictor: s1-*, family: LC}}
      setting1-CC: {label: "Setting 1, CC", where: {predictor: s1-*, family: CC}}
      setting2-QC: {label: "Setting 2, QC", where: {predictor: s2-*, family: QC}}
      setting2-LC: {label: "Setting 2, LC", where: {predictor: s2-*, family: LC}}
      setting2-R: {label: "Setting 2, R", where: {predictor: s2-*, family: R}}

  table9:
    title: "Table 9: the share of the most important heads that LC and CC have in common"
    about: >-
      Models are named layers × heads. By chance alone, two top-5 lists share 31%, 16% and 8% of
      their heads at 4×4, 8×4 and 8×8, and two top-10 lists twice that.
    cell: "blended.table9.{row}.{column}"
    where: {experiment: heads, metric: head_overlap}
    rows:
      vanilla-4x4: {label: vanilla 4×4, where: {predictor: heads-vanilla-4x4}}
      vanilla-8x4: {label: vanilla 8×4, where: {predictor: heads-vanilla-8x4}}
      vanilla-8x8: {label: vanilla 8×8, where: {predictor: heads-vanilla-8x8}}
      blended-4x4: {label: blended 4×4, where: {predictor: heads-blended-4x4}}
      blended-8x4: {label: blended 8×4, where: {predictor: heads-blended-8x4}}
      blended-8x8: {label: blended 8×8, where: {predictor: heads-blended-8x8}}
      dirichlet-4x4: {label: "blended 4×4, c = 0.5", where: {predictor: heads-dirichlet-4x4}}
    columns:
      top5: {label: top 5, where: {top: 5}}
      top10: {label: top 10, where: {top: 10}}
