# A W&B sweep for ComMA's multilingual set, judged by micro F1 on the dev file.
program: train.py
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - fit
  - --config=comma_multi_attention
  - --wandb.mode=online
  - ${args}
method: bayes
metric:
  name: best/val/micro_f1
  goal: maximize
parameters:
  model.learning_rate:
    distribution: log_uniform_values
    min: 1.0e-5
    max: 1.0e-4
  model.pooler:
    values: [attention, mean]
  model.dropout:
    min: 0.1
    max: 0.5
  data.batch_size:
    values: [8, 16, 32]
  data.balance:
    values: [true, false]
  trainer.max_epochs:
    values: [3, 5]
