# The ComMA paper: MuRIL with the attention pooler, on Meitei.
model:
  class_path: offspan.lightning_modules.MultiTaskModule
  init_args:
    encoder: google/muril-base-cased
    pooler: attention
data:
  class_path: offspan.datamodules.CommaDataModule
  init_args:
    language: meitei
trainer:
  max_epochs: 3
checkpoints:
  monitor: val/micro_f1
spans:
  interval: 3 # epochs are short, and each comment is explained for up to three tasks
  val_count: 12
  test_count: 100 # there are no gold spans, so a sample shows faithfulness well enough
  decoder:
    threshold: 0.5 # words with at least half of their comment's highest score
    relative: true
