# The sources of `base` with an encoder, which catches more of what needs more than a word.
model:
  class_path: offspan.lightning_modules.MultiTaskModule
  init_args:
    # This suits a CPU. With a GPU, try FacebookAI/xlm-roberta-base at a learning rate of 3e-5.
    encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    pooler: mean
    learning_rate: 1.0e-4
    max_tokens: 96
    train_embeddings: used
    threshold: 0.5
    token_head: true
    ngram_weight: 0.5
    part_penalty: 0.7
data:
  class_path: offspan.datamodules.OwnDataModule
  init_args:
    batch_size: 32
    epoch_rows: 100000 # Each is drawn by its weight. This takes about an hour on 2 cores.
    fold: true
    only_words: true
    disguised_share: 0.05
    train_on_spans: true
    held_out: 0.02
    sources: [{corpus: base}]
trainer:
  max_epochs: 1
spans:
  methods: [token]
  ig: {tolerance: 0.1}
  lime: {samples: 500, tolerance: 0.05}
  val_count: 200
  test_count: 1000
  phrase: {span_words: null, trim: true}
  decoder: {threshold: 0.5, relative: true}
