# A few minutes on a CPU: multilingual MiniLM on the embedded, model-labelled sample.
model:
  class_path: offspan.lightning_modules.SingleLabelModule
  init_args:
    encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    pooler: mean # This encoder was pretrained with mean pooling.
    learning_rate: 1.0e-4
    train_embeddings: used
    token_head: true
    ngram_weight: 0.5
    part_penalty: 0.8
data:
  class_path: offspan.datamodules.BaselineDataModule
  init_args:
    sample: true
    batch_size: 16
    fold: true
    only_words: true
    disguised_share: 0.1
trainer:
  max_epochs: 8
checkpoints:
  settle: 0.7 # Never keep an early checkpoint, since the token head learns slowly.
spans:
  methods: [token, ig]
  ig: {tolerance: 0.1}
  lime: {samples: 500, tolerance: 0.05}
  interval: 8
  val_count: 12
  phrase: # Spans in the sample are one or two words long.
    span_words: null
    margin: 1.5
    recall_weight: 0.5
    trim: true
  decoder: # It is used for every method except token and alone.
    threshold: 0.5 # Mark the words with at least half of their comment's highest score.
    relative: true
