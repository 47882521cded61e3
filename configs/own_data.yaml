# Your own comments. Pass --data.train_file FILE, or --data.span_file FILE.
model:
  class_path: offspan.lightning_modules.MultiTaskModule # Each label column becomes a task.
  init_args:
    # This suits a CPU. With a GPU, try FacebookAI/xlm-roberta-base at a learning rate of 3e-5.
    encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    pooler: mean # This encoder was pretrained with mean pooling.
    dropout: 0.1
    learning_rate: 1.0e-4
    train_embeddings: used
    threshold: best_macro_f1 # It is fitted, since balancing inflates rare labels' scores.
    token_head: true
    ngram_weight: 0.5
    part_penalty: 0.7
    start_from: base # The n-grams go on from its weights, as far as validation finds that they help.
data:
  class_path: offspan.datamodules.OwnDataModule
  init_args:
    batch_size: 32
    fold: true
    only_words: true
    disguised_share: 0.1
    balance: true
    min_epoch_rows: 1000 # A small file is repeated, so that training has enough steps.
    train_on_spans: auto
trainer:
  max_epochs: 3
checkpoints:
  settle: 0.7 # Never keep an early checkpoint, since the token head learns slowly.
spans:
  methods: [token, ig]
  ig: {tolerance: 0.1}
  lime: {samples: 500, tolerance: 0.05}
  interval: 3
  val_count: 20
  test_count: 200
  phrase:
    span_words: null # The width follows the evidence. A lower margin gives wider spans.
    margin: 0.5
    trim: true
  decoder: # It is used for every method except token and alone.
    threshold: 0.5 # Mark the words with at least half of their comment's highest score.
    relative: true
