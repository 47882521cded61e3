# Our best spans from comment labels alone: a token head, and n-grams beside the encoder.
model:
  class_path: offspan.lightning_modules.SingleLabelModule
  init_args:
    pooler: mean
    token_head: true
    ngram_weight: 0.7 # With a larger encoder, try 0.5.
    part_penalty: 0.8
    threshold: best_f1 # A threshold is fitted, since balancing inflates rare labels' scores.
data:
  class_path: offspan.datamodules.BaselineDataModule
  init_args:
    batch_size: 32
    fold: true
    only_words: true
    disguised_share: 0.1
    balance: true
    epoch_rows: 12000
trainer:
  max_epochs: 3 # With more epochs, the token head overfits.
checkpoints:
  settle: 1.0 # Keep the last checkpoint. Label scores do not show the token head's progress.
spans:
  methods: [token]
  ig: {tolerance: 0.1}
  lime: {samples: 500, tolerance: 0.05}
  val_count: null
  phrase:
    span_words: 5.5 # The usual span length. With null, the width follows the evidence.
