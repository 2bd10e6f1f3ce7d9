# Each folder is seed 0 of the run that its command names, without the snapshots.
blended/vanilla:
  about: A set model that tells two classes apart, trained on linear and checkerboard functions.
  command: icl run blended/long --out DIR, its run s1-vanilla
blended/blended:
  about: The same, but each of its training prompts blends a function of both families.
  command: icl run blended/long --out DIR, its run s1-blended
regression/linear:
  about: A causal transformer that fits linear functions in 5 dimensions, from up to 10 examples.
  command: icl run regression/cpu --out DIR, its run linear
markov/two-states:
  about: A causal transformer that predicts a Markov chain of two states, from up to 100 tokens.
  command: icl run markov/cpu --out DIR, its run tuned
arithmetic/train2:
  about: A decoder for z = ax + by on operands of up to four digits, trained on every task with a ≠ 5.
  command: icl run arithmetic/four-digits --out DIR, its run train2-4shot
arithmetic/train3:
  about: The same, but trained with no coefficient of 5 at all.
  command: icl run arithmetic/four-digits --out DIR, its run train3-4shot
