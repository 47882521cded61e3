# No encoder: linear models on character n-grams, which a CPU fits in about a minute.
model:
  class_path: offspan.lightning_modules.LightModule
data:
  init_args:
    epoch_rows: null # it learns from all rows at once
trainer:
  max_epochs: 1
  accelerator: cpu
  devices: 1
  precision: 32-true
spans: # explaining is cheap, so the scores can rest on more comments
  interval: 1
  val_count: 1000
  test_count: 1000
