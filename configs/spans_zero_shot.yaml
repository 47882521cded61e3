# Our best spans from comment labels alone: a token head, and n-grams beside the encoder.
model:
  class_path: offspan.lightning_modules.SingleLabelModule
  init_args:
    pooler: mean
    token_head: true
    ngram_weight: 0.7 # try 0.5 with a larger encoder
    threshold: best_f1 # balanced training inflates the scores of the rarer label
data:
  class_path: offspan.datamodules.BaselineDataModule
  init_args:
    batch_size: 32
    balance: true
    epoch_rows: 12000
trainer:
  max_epochs: 3 # with more, the token head learns comments by heart
checkpoints:
  settle: 1.0 # keep the last: label scores say nothing of how far the token head has come
spans:
  methods: [token]
  ig: {tolerance: 0.1}
  lime: {samples: 500, tolerance: 0.05}
  val_count: null
  phrase:
    span_words: 5.5 # lower it where people mark single words
