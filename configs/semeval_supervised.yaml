# English spans from SemEval-2021. Every post is toxic, so the model learns spans and no labels.
model:
  class_path: offspan.lightning_modules.SingleLabelModule
  init_args:
    pooler: mean
    token_head: true
    ngram_weight: 0.5 # The n-grams tag words too.
data:
  class_path: offspan.datamodules.SemEvalDataModule
  init_args:
    batch_size: 32
    fold: true
trainer:
  max_epochs: 3
checkpoints:
  settle: 1.0 # Keep the last checkpoint. Label scores do not show the token head's progress.
spans:
  methods: [token]
  ig: {tolerance: 0.1}
  lime: {samples: 500, tolerance: 0.05}
  val_count: null
  phrase:
    trim: true
