# A small encoder and short epochs: on 2 cores, half an hour for a paper's config, an hour for ours.
model:
  init_args:
    encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    train_embeddings: used # four fifths of MiniLM is embeddings, and few of them occur
    learning_rate: 1.0e-4 # there are far fewer steps than in the papers
    max_tokens: 96
data:
  init_args:
    batch_size: 32
    epoch_rows: 12000
trainer:
  max_epochs: 3
spans:
  val_count: 20
