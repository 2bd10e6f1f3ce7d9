title: Does blending help on real tables?
about: >-
  Models that trained on linear and checkerboard functions alone take five tables that come with
  scikit-learn, and random networks (MLP). Each context has 99 rows and three random columns.
  Under blending, as under noise, no one function fits a prompt's labels. If that is all that
  blending teaches, then some rate of noise in training does as well.

# The set models of long.yaml. Vanilla, blended and the rate 0.3 are its runs s1-*.
base:
  data: {kind: functions, families: [LC, CC], dim: 3, points: 100, regime: noisy}
  model: {kind: set, layers: 8, query_share: 0.3}
  train: {steps: 8000, lr: 0.005, muon_lr: 0.006, weight_decay: 0.03, validations: 4}

sweep: {seed: [0, 1, 2], data.noise: [0.1, 0.2, 0.3]}

runs:
  vanilla: {data: {regime: vanilla}}
  blended: {data: {regime: blended}}

names: {noise=0.1: "noisy, 10%", noise=0.2: "noisy, 20%", noise=0.3: "noisy, 30%"}

analyses:
  table-cancer: &table
    kind: accuracy
    title: Breast cancer
    data: {kind: table, path: "sklearn:breast_cancer"}
    contexts: 500
    queries: 50  # all that a context leaves of iris
    reference_contexts: 100
    references: [ideal, logistic, knn, boosting, majority]
  table-wine:
    <<: *table
    title: "Wine: the middle class"
    data: {kind: table, path: "sklearn:wine", positive: [1]}
  table-iris:
    <<: *table
    title: "Iris: the middle class"
    data: {kind: table, path: "sklearn:iris", positive: [1], duplicates: drop}
  table-diabetes:
    <<: *table
    title: "Diabetes: over the median"
    data: {kind: table, path: "sklearn:diabetes", threshold: 140.5}
  table-digits:
    <<: *table
    title: "Digits: odd"
    about: Three random pixels say little, and are often blank.
    data: &digits {kind: table, path: "sklearn:digits", positive: [1, 3, 5, 7, 9], duplicates: keep}
  digits-components:
    <<: *table
    title: "Digits: odd, from three principal components"
    about: This is a control, and no claim rests on it.
    data: {<<: *digits, reduce: pca}
  networks:
    kind: accuracy
    title: Random networks
    families: [MLP]
    contexts: 500
    reference_contexts: 100
    references: [ideal, logistic, knn, kernel, majority]

# A verdict is of these five tables. Its intervals cover seeds and the draw of rows and columns.
claims:
  T1:
    says: On real tables, blended beats vanilla.
    headline: all five tables
    variants:
      all five tables: {table: "*"}
      breast cancer: {table: cancer}
      wine: {table: wine}
      iris: {table: iris}
      diabetes: {table: diabetes}
      digits: {table: digits}
    where: {experiment: "table-{table}", metric: accuracy}
    tests:
      blended minus vanilla:
        {of: &blended {predictor: blended}, minus: &vanilla {predictor: vanilla}, each: family, above: 0}
    controls:
      blended minus logistic regression:
        {of: *blended, minus: {predictor: logistic, reference_for: blended}, each: family}
      blended minus the majority label:
        {of: *blended, minus: {predictor: majority, reference_for: blended}, each: family}

  T2:
    says: On real tables, blended also beats noisy training, whatever share of its labels is flipped.
    where: {experiment: table-*, metric: accuracy}
    tests:
      blended minus 10% noise: &over10 {of: *blended, minus: &at10 {predictor: noise=0.1}, each: family, above: 0}
      blended minus 20% noise: &over20 {of: *blended, minus: &at20 {predictor: noise=0.2}, each: family, above: 0}
      blended minus 30% noise: &over30 {of: *blended, minus: &at30 {predictor: noise=0.3}, each: family, above: 0}
    controls: &noise_alone
      10% noise minus vanilla: {of: *at10, minus: *vanilla, each: family}
      20% noise minus vanilla: {of: *at20, minus: *vanilla, each: family}
      30% noise minus vanilla: {of: *at30, minus: *vanilla, each: family}

  T3:
    says: On the unseen family MLP, blended beats both vanilla and noisy training, whatever share is flipped.
    where: {experiment: networks, metric: accuracy}
    tests:
      blended minus vanilla: {of: *blended, minus: *vanilla, each: family, above: 0}
      blended minus 10% noise: *over10
      blended minus 20% noise: *over20
      blended minus 30% noise: *over30
    controls: *noise_alone
