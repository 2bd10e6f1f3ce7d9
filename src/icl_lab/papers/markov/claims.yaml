# Distances are fractions, and KL is in nats. Each profile names the steps that the variants use.
extends: experiments.yaml

claims:
  M1:
    says: The small model answers by unigrams first, and by bigrams in the end.
    where: {experiment: stages, predictor: small, metric: distance}
    tests:
      early, its distance from unigrams minus that from bigrams:
        {where: {step: "{early}"}, of: {against: unigram}, minus: {against: bigram}, below: 0}
      early, its distance from unigrams minus that from uniform:
        {where: {step: "{early}"}, of: {against: unigram}, minus: {against: uniform}, below: 0}
      in the end, its distance from bigrams minus that from unigrams:
        {where: {step: "{last}"}, of: {against: bigram}, minus: {against: unigram}, below: 0}

  M2:
    says: On 2 states, the tuned model ends within 0.005 nats of the Bayes predictor.
    where: {experiment: score, metric: kl, context_points: "{context}"}
    tests:
      its KL minus the ceiling's:
        {of: {predictor: tuned}, minus: {predictor: ceiling, reference_for: tuned}, below: 0.005}

  M3:
    says: On new chains, a small pool gives retrieval and a large one gives inference.
    where: {experiment: pools, metric: distance, split: new chains, step: "{last}"}
    tests:
      with 4 chains, its distance from retrieval minus that from bigrams:
        {where: {predictor: pool-4}, of: {against: retrieval}, minus: {against: bigram}, below: 0}
      with 256 chains, its distance from bigrams minus that from retrieval:
        {where: {predictor: pool-256}, of: {against: bigram}, minus: {against: retrieval}, below: 0}

  M4:
    says: At a middling pool, inference fades with longer training.
    where: {experiment: pools, predictor: pool-32, metric: kl, split: new chains}
    tests:
      its last KL on new chains minus an earlier one:
        {of: {step: "{last}"}, minus: {step: "{middle}"}, above: 0.01}

  M5:
    says: An induction head forms, and the model needs it more than its other heads.
    where: {experiment: induction, predictor: plain, step: "{last}"}
    tests:
      the top head's induction score minus chance:
        {where: {metric: induction_score}, of: &top {group: top induction head}, minus: {group: chance}, above: 0.2}
      the KL's rise without it, minus that without another head:
        {where: {metric: kl_rise}, of: *top, minus: {group: other heads}, above: 0.01}
    controls:
      the KL's rise without the top previous-token head:
        {of: {metric: kl_rise, group: top previous_token head}}
