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
  class_path: offspan.lightning_modules.MultiTaskModule
  init_args:
    loss_weights: null
    pooler: attention
    dropout: 0.3
    learning_rate: 0.003
    weight_decay: 0.01
    encoder: encoder
    max_tokens: 150
    warmup: 0.1
    train_embeddings: all
    gradient_checkpointing: false
    threshold: best_f1
    false_alarm_rate: null
data:
  class_path: offspan.datamodules.CommaDataModule
  init_args:
    language: multi
    tasks: null
    remove_urls: true
    remove_punctuation: true
    bangla_emoji: false
    batch_size: 16
    balance: true
    epoch_rows: 96
    sample: true
spans:
  methods:
  - ig
  interval: 3
  val_count: 2
  test_count: 2
  ig:
    steps: 4
    merge: noisy_or
  lime:
    samples: 5000
    merge: noisy_or
    seed: 0
  occlusion:
    merge: noisy_or
  explainers: null
  decoder:
    threshold: 0.25
    relative: false
    name: null
    settings: {}
checkpoints:
  monitor: val/micro_f1
  minutes: 10.0
  steps: null
wandb:
  mode: disabled
  project: offspan
  group: null
  comments: true
  artifact: false
