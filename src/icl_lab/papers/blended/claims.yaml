# The paper's claims, each with the rule that judges it. All margins are fractions.
# `tests` decide a verdict. `controls` stand beside it, and decide nothing.
# A `headline` is the paper as written, under its own conditions as far as we have them.
# These are for setting 1. _settings.yaml adds setting 2, and _heads.yaml the claim on heads.
extends: published.yaml

claims:
  B1:
    says: Blended training is as accurate as vanilla training.
    headline: setting 1, literal
    variants: &everywhere
      setting 1, literal: {s: s1, blended: s1-blended, noisy: s1-noisy}
      setting 1, c = 0.5: {s: s1, blended: s1-dirichlet, noisy: s1-noisy}
    where: {experiment: seen, metric: accuracy}
    tests:
      blended minus vanilla:
        {of: &blended {predictor: "{blended}"}, minus: &vanilla {predictor: "{s}-vanilla"}, each: family, within: 0.02}
    controls:
      blended minus its ideal learner:
        {of: *blended, minus: &ideal_blended {predictor: ideal, reference_for: "{blended}"}, each: family}
      vanilla minus the ceiling:
        {of: *vanilla, minus: &ceiling {predictor: ceiling, reference_for: "{s}-vanilla"}, each: family}

  B2:
    says: On an unseen family of functions, vanilla and blended models both beat those that trained on one family. So they do more than pick a known function.
    headline: setting 1, literal
    variants: *everywhere
    where: {experiment: "unseen-{s}", metric: accuracy}
    tests:
      vanilla minus Mix: {of: *vanilla, minus: &mix {predictor: mix}, above: 0}
      blended minus Mix: {of: *blended, minus: *mix, above: 0}
      # Beating Mix rules out selecting only if a model also beats what does select.
      blended minus the selector:
        {of: *blended, minus: &selector {predictor: selector, reference_for: "{s}-vanilla"}, above: 0}
    controls:
      # No test, since the paper's own vanilla model lies under the selector on R.
      vanilla minus the selector: {of: *vanilla, minus: *selector}
      the selector minus Mix: {of: *selector, minus: *mix}
      vanilla's ideal learner minus Mix:
        {of: &ideal_vanilla {predictor: ideal, reference_for: "{s}-vanilla"}, minus: *mix}
      blended's ideal learner minus Mix: {of: *ideal_blended, minus: *mix}
      the majority label minus Mix: {of: {predictor: majority, reference_for: "{s}-vanilla"}, minus: *mix}
      a model of LC alone, minus its selector:
        {of: {predictor: only-LC}, minus: {predictor: selector, reference_for: only-LC}}

  B3:
    says: On an unseen family, blended training beats both vanilla training and training with wrong labels.
    headline: setting 1, literal
    variants: *everywhere
    where: {experiment: "unseen-{s}", metric: accuracy}
    tests:
      blended minus vanilla: {of: *blended, minus: *vanilla, above: 0}
      blended minus noisy: {of: *blended, minus: &noisy {predictor: "{noisy}"}, above: 0}
    controls:
      blended minus a kernel classifier:
        {of: *blended, minus: &kernel {predictor: kernel, reference_for: "{blended}"}}
      blended minus vanilla, over training:
        {where: {experiment: "training-{s}"}, of: *blended, minus: *vanilla, each: step}

  B4:
    says: With wrong labels in the prompt, blended training beats vanilla, and matches training with wrong labels.
    headline: setting 1, literal
    variants: *everywhere
    where: {experiment: "noise-{s}", metric: accuracy}
    tests:
      blended minus vanilla:
        {where: &published {flip: [0.1, 0.2, 0.3]}, of: *blended, minus: *vanilla, each: [family, flip], above: 0}
      blended minus noisy:
        {where: *published, of: *blended, minus: *noisy, each: [family, flip], above: -0.05}
    controls:
      blended minus the ceiling: {of: *blended, minus: *ceiling, each: [family, flip]}

  B5:
    says: Models favour a linear function where a checkerboard fits slightly better, blended ones more so, until ten examples speak against it.
    headline: setting 1, literal
    variants: *everywhere
    where: {experiment: ambiguity, metric: share_choosing_LC}
    tests:
      # With 2 points replaced, the function of least error is CC.
      vanilla minus the selector: {where: {replaced: [0, 2]}, of: *vanilla, minus: *selector, each: replaced, above: 0.1}
      blended minus the selector: {where: {replaced: [0, 2]}, of: *blended, minus: *selector, each: replaced, above: 0.1}
      blended minus vanilla: {where: {replaced: [2, 5]}, of: *blended, minus: *vanilla, each: replaced, above: 0}
      # The paper's bias gives way to enough evidence.
      contexts that vanilla reads as LC, with 10 points replaced: {where: {replaced: 10}, of: *vanilla, below: 0.5}
      contexts that blended reads as LC, with 10 points replaced: {where: {replaced: 10}, of: *blended, below: 0.5}
    controls:
      vanilla minus its ideal learner: {of: *vanilla, minus: *ideal_vanilla, each: replaced}
      blended minus its ideal learner: {of: *blended, minus: *ideal_blended, each: replaced}

  B7:
    says: Where two functions label one prompt, the blended model fits both.
    headline: setting 1, literal
    variants: *everywhere
    where: {experiment: mixture}
    tests:
      contexts in which blended fits both: {where: &target {category: Target}, of: *blended, above: 0.4}
      contexts fitted, blended minus the selector: {where: *target, of: *blended, minus: *selector, above: 0}
      contexts fitted, blended minus vanilla: {where: *target, of: *blended, minus: *vanilla, above: 0}
    controls:
      contexts fitted, blended minus its ideal learner: {where: *target, of: *blended, minus: *ideal_blended}
      contexts fitted, blended minus a kernel classifier: {where: *target, of: *blended, minus: *kernel}
      # Right where the functions agree and a guess elsewhere is 75% on both, which is Target.
      blended's confidence: {where: &sure {metric: confidence}, of: *blended, each: queries}
      its confidence minus its ideal learner's: {where: *sure, of: *blended, minus: *ideal_blended, each: queries}
