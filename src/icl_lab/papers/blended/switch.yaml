title: After a switch, does a model recover?
about: >-
  Within a test prompt, a second function of the same family takes over from the first. Blended
  prompts have no order, so blending should make a model robust to the old examples, but should not
  teach it to follow the new ones. One model trains on switches at random places. The ceiling knows
  the place of the test's switch. In regression, the ideal learner of the model that trained on
  switches is the exact Bayes predictor of a change at an unknown place.

sweep: {seed: [0, 1, 2]}

base:  # that of causal.yaml, whose runs s1-* these are. Run both into one folder to train them once
  data: {kind: functions, families: [LC, CC], dim: 3, points: 100}
  model: {width: 32, layers: 10, heads: 2, mlp: gated, mlp_width: 64}
  train: {recipe: quick, steps: 30000, lr_scale: 0.4, validations: 6, snapshots: 3}

runs:
  s1-vanilla: {}
  s1-blended: {data: {regime: blended}}
  s1-dirichlet: {data: {regime: blended, blend_concentration: 0.5}}
  s1-noisy: {data: {regime: noisy}}
  s1-switching: {data: {regime: switching}}
  linear-vanilla: {data: &linear {kind: regression, families: [linear], points: 31, noise: 0.3}, train: &short {steps: 10000}}
  linear-switching: {data: {<<: *linear, regime: switching}, train: *short}

curves:
  Classes: [s1-*]
  Linear regression: [linear-*]

analyses:
  halfway: &classes
    kind: context_length
    title: A switch after 50 examples
    runs: [s1-*]
    data: {regime: switching, switch_at: 50}
    lengths: [10, 30, 49, 50, 55, 60, 70, 85, 99]
    contexts: 500
    queries: 50
    references: [ceiling]
  early:
    <<: *classes
    title: A switch after 20 examples
    data: {regime: switching, switch_at: 20}
    lengths: [19, 20, 40, 70, 99]
    references: [ceiling, ideal]
    reference_contexts: 100
  regression:
    kind: context_length
    title: Linear regression, with a switch after 15 examples
    runs: [linear-*]
    data: {regime: switching, switch_at: 15}
    lengths: [2, 5, 10, 14, 15, 16, 17, 18, 20, 22, 25, 30]
    queries: 10
    references: [ceiling, ideal]

claims:
  S1:  # a learner that ignores order is right on about 75% where half of its examples are old
    says: A model that never trained on a switch does not follow one.
    headline: blended
    variants: &regimes
      vanilla: {run: s1-vanilla}
      blended: {run: s1-blended}
      blended, c = 0.5: {run: s1-dirichlet}
      noisy: {run: s1-noisy}
    where: &halfway {experiment: halfway, metric: accuracy, context_points: 99}
    tests:
      accuracy after 50 old and 49 new examples: {of: {predictor: "{run}"}, each: family, below: 0.8}
    controls:
      that accuracy minus the ceiling:
        {of: {predictor: "{run}"}, minus: {predictor: ceiling, reference_for: "{run}"}, each: family}

  S2:
    says: Blending makes a model robust to a few examples from before a switch.
    headline: literal
    variants: {literal: {run: s1-blended}, c = 0.5: {run: s1-dirichlet}}
    where: {experiment: early, metric: accuracy, context_points: 99}
    tests:
      blended minus vanilla, after 20 old and 79 new examples:
        {of: {predictor: "{run}"}, minus: {predictor: s1-vanilla}, each: family, above: 0.02}
    controls:
      blended minus noisy: {of: {predictor: "{run}"}, minus: {predictor: s1-noisy}, each: family}
      blended minus the model that trained on switches:
        {of: {predictor: "{run}"}, minus: &switching {predictor: s1-switching}, each: family}

  S3:
    says: A model that trained on switches recovers where the others do not.
    headline: blended
    variants: *regimes
    where: *halfway
    tests:
      its lead after 50 old and 49 new examples:
        {of: *switching, minus: {predictor: "{run}"}, each: family, above: 0.1}
    controls:
      its lead just before the switch:
        {where: {context_points: 49}, of: *switching, minus: {predictor: "{run}"}, each: family}

  S4:
    says: A model that trained on switches comes within 5 points of a Bayes predictor that knows the place and the family.
    variants: {LC: {family: LC}, CC: {family: CC}}
    where: {<<: *halfway, family: "{family}"}
    tests:
      the ceiling's lead after 49 new examples:
        {of: &ceiling {predictor: ceiling, reference_for: s1-switching}, minus: *switching, below: 0.05}
    controls:
      the ceiling's lead after 10 new examples: {where: {context_points: 60}, of: *ceiling, minus: *switching}

  S5:
    says: In regression, a model that trained on switches comes near the Bayes predictor of a change point.
    where: {experiment: regression, metric: error, context_points: [20, 25, 30]}
    tests:
      its error minus that of Bayes:
        {of: {predictor: linear-switching}, minus: &bayes {predictor: ideal, reference_for: linear-switching}, each: context_points, below: 0.05}
    controls:
      the vanilla model's error minus that of Bayes:
        {of: {predictor: linear-vanilla}, minus: *bayes, each: context_points}
