# A small encoder and short epochs, so that any config can train on a CPU.
model:
  init_args:
    encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    train_embeddings: used # Most of MiniLM is embeddings, and the data uses few of them.
    learning_rate: 1.0e-4 # It is higher than in the papers, since there are far fewer steps.
    max_tokens: 96
data:
  init_args:
    batch_size: 32
    epoch_rows: 12000
trainer:
  max_epochs: 3
spans:
  val_count: 20
