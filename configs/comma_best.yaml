# Our best ComMA model, one for all three languages: n-grams beside the encoder.
model:
  class_path: offspan.lightning_modules.MultiTaskModule
  init_args:
    pooler: mean
    token_head: true
    ngram_weight: 0.5
    part_penalty: 0.8
data:
  class_path: offspan.datamodules.CommaDataModule
  init_args:
    language: multi
    batch_size: 32
    fold: true
    only_words: true
    disguised_share: 0.1
    remove_punctuation: false
    train_on_dev: true # Set it to false when you compare settings on the dev set.
trainer:
  max_epochs: 3
  limit_train_batches: 250 # That is 24,000 comments in all. Raise it for smaller batches.
checkpoints:
  settle: 1.0 # Keep the last checkpoint. The dev set is trained on, so it cannot choose one.
spans:
  methods: [token]
  ig: {tolerance: 0.1}
  lime: {samples: 500, tolerance: 0.05}
  val_count: 50
  test_count: 200 # With no gold spans, only faithfulness is scored, and a sample is enough.
