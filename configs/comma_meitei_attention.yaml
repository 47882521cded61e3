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
  interval: 3 # Explaining three tasks after every short epoch would take too long.
  val_count: 12
  test_count: 100 # With no gold spans, only faithfulness is scored, and a sample is enough.
  decoder:
    threshold: 0.5 # Mark the words with at least half of their comment's highest score.
    relative: true
