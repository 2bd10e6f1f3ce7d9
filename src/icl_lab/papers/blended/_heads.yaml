# The models and tests behind Table 9, and the claim on heads.
extends: _settings.yaml

runs:
  # Always interleaved: paired tokens do a previous-token head's work, and would hide that head.
  heads-vanilla-4x4: {model: &4x4 {layout: interleaved, layers: 4, heads: 4}}
  heads-blended-4x4: {model: *4x4, data: {regime: blended}}
  heads-vanilla-8x4: {model: &8x4 {layout: interleaved, layers: 8, heads: 4}}
  heads-vanilla-8x8: {model: &8x8 {layout: interleaved, layers: 8, heads: 8}}
  heads-blended-8x4: {model: *8x4, data: {regime: blended}}
  heads-blended-8x8: {model: *8x8, data: {regime: blended}}

repeat: [s1-*, s2-*, only-*, heads-*-4x4]

claims:
  B6:
    says: Linear and checkerboard functions rely on the same attention heads.
    headline: setting 1, literal
    variants:
      setting 1, literal: {blended: heads-blended-4x4}
    # The paper says so of both models.
    where: {predictor: [heads-vanilla-4x4, "{blended}"]}
    tests:
      correlation across heads of LC's and CC's drops:
        {of: {experiment: heads, metric: drop_correlation}, each: predictor, above: 0.5}
      extra loss without the other family's top heads:
        of: {experiment: head-groups, metric: drop_beyond_random, group: top of the other}
        each: [predictor, family]
        above: 0
    controls:
      the correlation of two samples of one family:
        {of: {experiment: heads, metric: correlation_within_family}, each: predictor}
      the correlation without the most important head:
        {of: {experiment: heads, metric: correlation_without_top_head}, each: predictor}
      the correlation with heads at their means:
        {of: {experiment: heads-mean, metric: drop_correlation}, each: predictor}
      overlap of the top heads beyond chance:
        {of: {experiment: heads, metric: overlap_beyond_chance}, each: [predictor, top]}

analyses:
  heads-seen:
    kind: accuracy
    title: The head studies' models, on the training families
    runs: [heads-*]

  heads:
    kind: heads
    title: "Figures 2 and 6 to 8: zeroing each attention head"
    runs: [heads-*]
    top: [5, 10]
    ranks: 10
    correlate: true

  heads-mean:
    kind: heads
    title: Holding each head at its mean
    about: This is not in the paper. Zeroing a head also shifts what later layers expect; this does not.
    runs: [heads-*-4x4]
    ablation: mean
    top: [5, 10]
    correlate: true

  head-groups:
    kind: head_groups
    title: Zeroing three heads at once
    about: This is not in the paper.
    runs: [heads-*-4x4]
