model:
  class_path: my_training.ShiftedLoss
data:
  class_path: my_training.Moods
  init_args:
    rows: 10
