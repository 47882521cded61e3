# Our best ComMA model, one for all three languages: n-grams beside the encoder.
model:
  class_path: offspan.lightning_modules.MultiTaskModule
  init_args:
    pooler: mean
    token_head: true
    ngram_weight: 0.5
data:
  class_path: offspan.datamodules.CommaDataModule
  init_args:
    language: multi
    batch_size: 32
    remove_punctuation: false
    train_on_dev: true # set it to false to compare settings
trainer:
  max_epochs: 3
  limit_train_batches: 250 # 24,000 draws in all; raise it if you lower the batch size
checkpoints:
  settle: 1.0 # keep the last, since the dev set cannot choose once it is trained on
spans:
  methods: [token]
  ig: {tolerance: 0.1}
  lime: {samples: 500, tolerance: 0.05}
  val_count: 50
  test_count: 200 # there are no gold spans, so a sample shows faithfulness well enough
