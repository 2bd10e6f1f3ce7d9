title: How far from its training tasks does a model reach?
about: >-
  Each model trains on linear functions whose w lies within a cap about one axis, and is tested
  with w at every angle. Goddard et al. (2025) find that a wide enough cap gives a solution for
  the whole sphere. Their w has length 1, and here it keeps a normal vector's length. The second
  test asks the same of LC, beside CC, which has no cap. An ideal learner never leaves its cap.

base:  # the runs s1-* of blended/cpu, under a cap
  data: {kind: functions, families: [LC, CC], dim: 3, points: 100}
  train: {steps: 2000}

sweep:
  seed: [0, 1, 2]
  data.regime: [vanilla, blended, noisy]
  data.cap: [45, 90, 120]

runs:
  linear-45: &linear
    data: &data {kind: regression, families: [linear], dim: 5, points: 16, cap: 45}
    train: {steps: 2500, validations: 2}
  linear-90: {<<: *linear, data: {<<: *data, cap: 90}}
  linear-105: {<<: *linear, data: {<<: *data, cap: 105}}
  linear-120: {<<: *linear, data: {<<: *data, cap: 120}}
  linear-180: {<<: *linear, data: {<<: *data, cap: 180}}

names:
  linear-45: cap of 45°
  linear-90: cap of 90°
  linear-105: cap of 105°
  linear-120: cap of 120°
  linear-180: no cap

curves:
  Linear regression: [linear-*]
  LC and CC: [regime=*]

analyses:
  regression:
    kind: reach
    title: Linear regression, at each angle
    runs: [linear-*]
    queries: 20
    references: [ideal]
    reference_contexts: 50
  classes:
    kind: reach
    title: LC, at each angle
    runs: [regime=*]
    angles: [0, 45, 90, 135, 180]
    contexts: 500
    queries: 100
    references: [ideal]
    reference_contexts: 50

# An error of 1 is that of answering 0. The bars of R1 follow a trial of one seed.
claims:
  R1:
    says: In regression, a cap of 120° is enough to reach the opposite pole, and one of 90° is not.
    where: {experiment: regression, metric: error, angle: 180}
    tests:
      the error at 180°, from a cap of 120°: {of: &wide {predictor: linear-120}, below: 0.05}
      the error at 180°, from a cap of 90°: {of: {predictor: linear-90}, above: 0.05}
    controls:
      the same from a cap of 105°: {of: {predictor: linear-105}}
      the same with no cap: {of: {predictor: linear-180}}
      a cap of 120°, minus its ideal learner:
        {of: *wide, minus: {predictor: ideal, reference_for: linear-120}}

  R2:
    says: LC has such a transition too, between caps of 45° and 120°.
    headline: vanilla
    variants: {vanilla: {regime: vanilla}, blended: {regime: blended}, noisy: {regime: noisy}}
    where: &classes {experiment: classes, metric: accuracy}
    tests:
      accuracy at 0° minus that at 180°, from a cap of 120°:
        {where: {predictor: "regime={regime} cap=120"}, of: {angle: 0}, minus: {angle: 180}, below: 0.05}
      accuracy at 0° minus that at 180°, from a cap of 45°:
        {where: {predictor: "regime={regime} cap=45"}, of: {angle: 0}, minus: {angle: 180}, above: 0.05}

  R3:
    says: Blended training beats both vanilla and noisy training on functions that point away from the cap.
    headline: a cap of 45°
    variants: {a cap of 45°: {cap: 45}, a cap of 90°: {cap: 90}}
    where: {<<: *classes, angle: 180}
    tests:
      blended minus vanilla, at 180°:
        {of: &blended {predictor: "regime=blended cap={cap}"}, minus: &vanilla {predictor: "regime=vanilla cap={cap}"}, above: 0.02}
      blended minus noisy, at 180°:
        {of: *blended, minus: &noisy {predictor: "regime=noisy cap={cap}"}, above: 0.02}
      # There the labels are the reverse of those at 0°, so a model can lead and still be under chance.
      blended's accuracy at 180°: {of: *blended, above: 0.5}
    controls:
      vanilla's accuracy at 180°: {of: *vanilla}
      noisy's accuracy at 180°: {of: *noisy}
      blended minus vanilla, at 0°: {where: {angle: 0}, of: *blended, minus: *vanilla}
