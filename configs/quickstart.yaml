# A few minutes on a CPU: multilingual MiniLM on the embedded, model-labelled sample.
model:
  class_path: offspan.lightning_modules.SingleLabelModule
  init_args:
    encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    pooler: mean # what this encoder was trained with
    learning_rate: 1.0e-4
    train_embeddings: used
    token_head: true
    ngram_weight: 0.5
data:
  class_path: offspan.datamodules.BaselineDataModule
  init_args:
    sample: true
    batch_size: 16
trainer:
  max_epochs: 8
checkpoints:
  settle: 0.7 # the token head learns more slowly than the labels
spans:
  methods: [token, ig]
  ig: {tolerance: 0.1}
  lime: {samples: 500, tolerance: 0.05}
  interval: 8
  val_count: 12
  phrase:
    span_words: 1 # the sample marks a word or two
  decoder: # for ig, lime and occlusion
    threshold: 0.5 # words with at least half of their comment's highest score
    relative: true
