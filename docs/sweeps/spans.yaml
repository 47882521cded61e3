# A W&B sweep for the span model. It is judged by comment labels, so no span label picks a run.
program: train.py
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - fit
  - --config=xlmr_multilabel
  - --wandb.mode=online
  - ${args}
method: bayes
metric:
  name: best/val/macro_f1
  goal: maximize
parameters:
  model.learning_rate:
    distribution: log_uniform_values
    min: 1.0e-5
    max: 1.0e-4
  model.pooler:
    values: [first, mean, attention]
  data.mask_probability:
    min: 0.1
    max: 0.5
  data.copies:
    values: [1, 3]
  trainer.max_epochs:
    values: [3, 5, 10]
