# The span paper: mBERT on masked copies labelled by start, middle and end.
# The paper's settings are the defaults. Add --print_config to see them all.
model:
  class_path: offspan.lightning_modules.MultiLabelModule
  init_args:
    encoder: google-bert/bert-base-multilingual-cased
data:
  class_path: offspan.datamodules.MultiLabelDataModule
