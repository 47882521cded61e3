# English spans from SemEval-2021. Every post is toxic, so the model learns spans and no labels.
model:
  class_path: offspan.lightning_modules.SingleLabelModule
  init_args:
    # This suits a CPU. With a GPU, try FacebookAI/xlm-roberta-base at a learning rate of 3e-5.
    encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    pooler: mean
    learning_rate: 1.0e-4
    train_embeddings: used
    max_tokens: 256 # Each window of a toxic post would get a span, so windows are long.
    token_head: true
    ngram_weight: 0.5 # The n-grams tag words too.
    part_penalty: 0.7 # Without it, each sentence of a long post is a window.
data:
  class_path: offspan.datamodules.SemEvalDataModule
  init_args:
    batch_size: 32
    fold: true
    only_words: true
trainer:
  max_epochs: 2
checkpoints:
  settle: 1.0 # Keep the last checkpoint. Label scores do not show the token head's progress.
spans:
  methods: [token]
  ig: {tolerance: 0.1}
  lime: {samples: 500, tolerance: 0.05}
  val_count: null
  phrase:
    trim: true
