# Terms by topic. glossary.py says what the keys are. Run scripts/reference_pages.py after a change.
Prompts:
  in-context learning:
    means: Learning a task from the examples in the input alone, with no change to the weights.
  prompt:
    means: "One input to a model: a context and its queries, or a sequence of tokens."
  context:
    means: The examples that a model is shown before it answers.
  query:
    means: An input that the model must answer, given the context.
    written: query|queries
  point:
    means: "One example: an input with its label."
    written: (?<!percentage\s)points?
  shot:
    means: One example in a context. A 4-shot prompt has four.
    written: \d*shots?
  family:
    means: A kind of function. Each prompt draws a new function of that kind.
    written: family|families
  task:
    means: What a prompt asks to be learned, such as one function. Also a whole kind of them, such as
      regression.
    needs: &manual [the manual]
  token:
    means: One place in the sequence that a model reads, or the symbol there.

Classification:
  LC:
    means: "Linear classification: the label says on which side of a plane an input lies."
    needs: &functions [task functions]
  CC:
    means: "Checkerboard classification: two planes cut space in four, and the labels alternate."
    needs: *functions
  QC:
    means: "Quadratic classification: the label is the sign of x'Ax."
    needs: *functions
  R:
    means: "Threshold classification, which the blended paper calls residual: the label says whether one coordinate passes a threshold."
    needs: *functions
  GQ:
    means: "General quadratic classification: the label is the sign of x'Ax + w·x + b."
    needs: *functions
  cap:
    means: The directions within some angle of the first axis. A run's linear functions point there.
    needs: [analysis reach]
  vanilla:
    means: Training in which one function labels a whole prompt.
    needs: *functions
  blended:
    means: Training in which a prompt has several functions, and each label comes from any one.
    needs: *functions
  noisy:
    means: Vanilla training with some of the context's labels flipped, by default 30%.
    needs: *functions
  literal:
    means: Blending as the paper's text describes it, where every function has the same share.
    needs: *functions
  dirichlet:
    means: Blended training in which each prompt draws its own shares of the functions. The smaller
      the concentration c, the more prompts are nearly of one function.
    needs: *functions
  Mix:
    means: On each context, the best of several models that each trained on one family.
    needs: [analysis accuracy]
  ambiguous context:
    means: One that fits two functions. Some points are then replaced by ones that fit only the
      second.
    written: ambiguous contexts?|replaced
    needs: [analysis ambiguity]
  Target:
    means: A context that mixes two functions counts as Target if the model serves both, which is
      when over 60% of its answers fit the first and over 60% fit the second. It counts for one
      family if the answers clearly fit that one alone.
    written: (?-i:Target)
    needs: [analysis mixture]

Other tasks:
  shift:
    means: A way in which test prompts differ from those of training.
    needs: [task regression]
  exact match:
    means: The share of answers that have every digit right.
  held out:
    means: Kept out of training, to be tested on.
    written: held[ -]out
  familiar test:
    means: The test prompts with at most one unseen coefficient. A value is unseen for a if training
      never gave it to a, even if b had it.
    needs: [task arithmetic]
  Markov chain:
    means: A source of tokens in which the chances of the next depend on the last few alone.
  pool:
    means: A fixed, finite set of functions or chains that training draws from. To pool seeds is
      another matter, and means to average over them.
    needs: [task markov, task regression]
  associative recall:
    means: The context lists keys with their values. Asked a key, the model must give its value.
    written: recall
    needs: [task recall]
  burst:
    means: How many times a class comes in a context.
    needs: &items [task items]
  new classes:
    means: Prompts of classes never trained on, which only the context can answer.
    needs: *items
  shifted labels:
    means: Prompts of known classes under other labels, where the context overrules the weights.
    needs: *items
  absent class:
    means: Prompts whose context lacks the query's class, which only the weights can answer.
    needs: *items

References:
  reference:
    means: A method that is not trained here, and takes the same test as the models.
  ceiling:
    means: The best score that any method can expect on a test. It is that of Bayes' rule, told
      how the test was drawn.
  ideal learner:
    means: "What perfect training would give: Bayes' rule, told how the run's training prompts are
      drawn. On other prompts a model may beat it."
    written: ideal
    needs: [reference ideal, claims]
  selector:
    means: Answers with the one function, of those trained on, that fits the context best.
    needs: [reference selector]
  "null":
    means: A reference that learns nothing of the function, and so shows what a score is worth.
  majority:
    means: Answers with the context's commonest label.
    needs: [reference majority]
  zero:
    means: As a reference, it always answers 0.
    needs: [reference zero]
  blind:
    means: The best answer that ignores the context.
    needs: [reference blind]
  knn:
    means: Answers from the nearest examples in the context.
    needs: [reference knn]
  kernel:
    means: A Gaussian process classifier with an RBF kernel, fitted to each context.
    needs: [reference kernel]
  averaging:
    means: Estimates a linear function as the mean of each input times its label.
    needs: [reference averaging]
  unigram, bigram:
    means: Predict the next token from counts in the sequence so far, of single tokens or of pairs.
    written: unigram|bigram
    needs: [task markov]
  retrieval:
    means: Answers with the chains of the pool, each weighted by how well it fits the sequence.
    written: (unigram_)?retrieval
    needs: [task markov]
  any value:
    means: Guesses among the values that the context shows.
    written: any[ _]value
    needs: [reference any_value]
  in context, in weights:
    means: "Two strategies: to copy the label of the most similar example, or to know each class's
      label by heart."
    written: in_context|in[ _]weights
    needs: *items
  untrained:
    means: A probe's control, which reads the same model before training. Two more controls read a
      model whose weights are all random, and the raw prompt with no model at all.
    written: untrained|random[ _]weights|raw[ _]prompt
    needs: [analysis probe]

Measures:
  interval:
    means: The range that holds the true mean, at 95% confidence. It is over the test's contexts
      and, if there are several, the seeds.
  seed:
    means: Decides a model's first weights and its training prompts. Each seed is another model.
  percentage point:
    means: The unit of a gap between two percentages. From 90% to 93% is 3.
  error:
    means: The squared error, over the mean square of the labels of the whole family, so that always
      answering 0 scores 1.
    needs: [task regression]
  log loss:
    means: Minus the log of the chance given to the right answer. Lower is better.
  KL:
    means: "The Kullback-Leibler divergence from the true chances to the predicted ones: 0 if they
      are the same."
    written: KL|kl
  nat:
    means: The unit of information with natural logarithms, about 1.44 bits.
  distance:
    means: How far two predictors' answers lie apart. For chances it is half the sum of their
      differences, and for real numbers the squared difference.
    needs: [analysis strategies, analysis context_length, analysis error]
  verdict:
    means: Supported if each test of a claim holds over its whole interval, contradicted if one
      fails over its whole interval, and else inconclusive. One on trained models takes three seeds.
  validation:
    means: A test on fresh prompts of the kind trained on.

Studies:
  study:
    means: A file that names runs and the tests that they take, and the folder that running it makes.
    needs: *manual
  analysis:
    means: A kind of test, such as accuracy or a probe.
    needs: *manual
  experiment:
    means: One analysis in a study, under its own name and settings.
    needs: *manual
  profile:
    means: The size at which a packaged paper is run, from smoke (a check that it works) through demo
      and cpu to paper (its published settings).
    needs: *manual
  control:
    means: A further measurement that tests another explanation of a result. It decides no verdict.
    needs: *manual

Models:
  run:
    means: One model with its training, or its several seeds.
  snapshot:
    means: A model's weights as they were at some step of training.
  mixer:
    means: The part of a layer that moves information between tokens, such as softmax attention or
      a recurrence.
  state size:
    means: How many numbers a model keeps of a training context to answer a query.
  tuned:
    means: The lab's usual small transformer, which reads its context in order.
    needs: [model tuned]
  paired:
    means: A layout with one token for each example. An interleaved one gives the input and the
      label a token each.
    written: (?<=, )(paired|interleaved)
  set model:
    means: A transformer that reads its context in no order.
    written: set models?|set(?=, \d)
    needs: [model set]
  head:
    means: One of a layer's parallel attention units. Each has its own pattern of where to look.
  ablation:
    means: Switching off a head, to see how much worse the answers get.
    written: ablat\w+
  previous-token head:
    means: A head that looks at the token before its own.
    written: previous[ -]token
    needs: [analysis induction]
  induction head:
    means: A head that finds an earlier match of the current token, and looks at what came next.
    written: induction
  residual stream:
    means: The vector that each token carries from layer to layer.
  probe:
    means: A linear map that is fitted to read something, such as the task, from a model's state.
  EOS:
    means: The token at which a probe reads the state, the last of the prompt.
    written: EOS|eos
  patching:
    means: Putting part of a model's state on one prompt, the donor, into its pass over another,
      to see whether the answer follows.
    written: patching|patched|donor
  task vector:
    means: What a context adds to the state of the token that answers, on average.
