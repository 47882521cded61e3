# Any config on the embedded, model-labelled sample. It checks a set-up, and gives no result.
data:
  init_args:
    sample: true
    batch_size: 16
trainer:
  max_epochs: 2
spans:
  val_count: 8
  test_count: 8
