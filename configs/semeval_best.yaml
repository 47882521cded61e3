# Our best English spans: SemEval-2021 with RoBERTa. It learns spans and no labels.
model:
  class_path: offspan.lightning_modules.SingleLabelModule
  init_args:
    encoder: FacebookAI/roberta-base
    pooler: mean
    learning_rate: 3.0e-5
    token_learning_rate: 3.0e-3
    train_embeddings: used
    max_tokens: 256 # Each window of a toxic post would get a span, so windows are long.
    token_head: true
    ngram_weight: 0.5 # The n-grams tag words too.
    encoder_votes: 6 # RoBERTa tags them better than they do.
    part_penalty: 0.7 # Without it, each sentence of a long post is a window.
data:
  class_path: offspan.datamodules.SemEvalDataModule
  init_args:
    batch_size: 8
    fold: true
    only_words: true
trainer:
  max_epochs: 1
checkpoints:
  settle: 1.0 # Keep the last checkpoint. Label scores do not show the token head's progress.
spans:
  methods: [token]
  ig: {tolerance: 0.1}
  lime: {samples: 500, tolerance: 0.05}
  val_count: 20 # Each takes several passes of the encoder.
  phrase:
    trim: true
