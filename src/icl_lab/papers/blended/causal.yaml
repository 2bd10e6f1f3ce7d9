# Setting 1 on causal models, as the paper's are, trained until vanilla is about as accurate as its.
extends: _causal.yaml
title: Blended training on function mixtures, with causal models
profile: causal

base:
  model: {width: 32, layers: 10, heads: 2, mlp: gated, mlp_width: 64}
  train: {recipe: quick, steps: 30000, lr_scale: 0.4, validations: 6, snapshots: 3}

runs:
  only-LC: &half {train: {steps: 15000}}  # as many LC prompts as s1-vanilla has
  only-CC: *half

paper:
  gaps:  # as in long.yaml, a reading counts where it halves the gap, or brings it within 3 points
    blended.table2.blended.CC: &shares
      cause: reading
      shown_by: seen
      note: Where a gap is put down to a reading, blending with shares for each prompt (c = 0.5) at least halves it.
    blended.table5.blended.*: {<<: *shares, shown_by: ambiguity}
    blended.table7.*.blended-flip10: &flipped {<<: *shares, shown_by: noise-s1}
    blended.table7.*.blended-flip20: *flipped
