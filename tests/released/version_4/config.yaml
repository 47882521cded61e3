# The config of the offspan run in this folder.
run_dir: run
ckpt_path: null
seed_everything: 1
trainer:
  precision: 32-true
  accelerator: cpu
  devices: auto
  strategy: auto
  num_nodes: 1
  logger: null
  callbacks: null
  fast_dev_run: false
  max_epochs: 1
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: 0
  log_every_n_steps: 10
  enable_checkpointing: null
  enable_progress_bar: false
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: 1.0
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: false
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  class_path: offspan.lightning_modules.SingleLabelModule
  init_args:
    encoder: encoder
    pooler: mean
    dropout: 0.1
    max_tokens: 150
    learning_rate: 0.003
    weight_decay: 0.1
    warmup: 0.1
    train_embeddings: all
    gradient_checkpointing: false
    threshold: best_f1
    false_alarm_rate: null
    token_head: true
    token_learning_rate: 0.005
    ngram_weight: 0.7
    part_penalty: 0.8
    compile: false
    start_from: null
    encoder_votes: 3
data:
  class_path: offspan.datamodules.BaselineDataModule
  init_args:
    keep_overlap: false
    train_file: null
    val_file: null
    test_file: null
    span_file: null
    val_span_file: null
    test_span_file: null
    text_column: null
    label_columns: null
    id_column: null
    span_column: null
    header: null
    label_map: null
    clean_labels: null
    span_task: null
    held_out: 0.1
    split_seed: 0
    min_epoch_rows: 0
    train_on_spans: true
    span_types: null
    label_cutoff: null
    annotators: null
    corrections: feedback.jsonl
    exclude_moderators: null
    sources:
    - clean_file: everyday.txt
      weight: 2
    labelled_by: null
    batch_size: 16
    epoch_rows: 96
    balance: true
    sample: true
    fold: true
    disguised_share: 0.1
    only_words: true
spans:
  methods:
  - token
  interval: 1
  val_count: 2
  test_count: 2
  ig:
    steps: 4
    merge: noisy_or
    tolerance: 0.1
  lime:
    samples: 500
    merge: noisy_or
    seed: 0
    tolerance: 0.05
  occlusion:
    merge: noisy_or
  explainers: null
  decoder:
    threshold: -0.01
    relative: false
    name: null
    settings: {}
  phrase:
    recall_weight: 1.0
    span_words: 5.0
    margin: 0.5
    trim: true
  alone:
    neighbours: 0
checkpoints:
  monitor: val/macro_f1
  minutes: 10.0
  steps: null
  settle: 1.0
wandb:
  mode: disabled
  project: null
  group: null
  comments: true
  artifact: false
