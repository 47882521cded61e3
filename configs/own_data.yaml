# Your own comments. Pass --data.train_file FILE, or --data.span_file FILE.
model:
  class_path: offspan.lightning_modules.MultiTaskModule # a task for each label column
  init_args:
    # Small enough for a CPU. With a GPU, try FacebookAI/xlm-roberta-base at a rate of 3e-5.
    encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    pooler: mean # what this encoder was trained with
    dropout: 0.1
    learning_rate: 1.0e-4
    train_embeddings: used
    threshold: best_f1 # balanced training inflates the scores of rare labels
    token_head: true
    ngram_weight: 0.5
data:
  class_path: offspan.datamodules.OwnDataModule
  init_args:
    batch_size: 32
    balance: true
    min_epoch_rows: 1000 # a small file needs more steps than it has batches
    train_on_spans: auto
trainer:
  max_epochs: 3
checkpoints:
  settle: 0.7 # the token head learns more slowly than the labels
spans:
  methods: [token, ig]
  ig: {tolerance: 0.1}
  lime: {samples: 500, tolerance: 0.05}
  interval: 3
  val_count: 20
  test_count: 200
  phrase:
    span_words: 2 # without gold spans; moderators want tighter spans than benchmarks reward
  decoder: # for ig, lime and occlusion
    threshold: 0.5 # words with at least half of their comment's highest score
    relative: true
