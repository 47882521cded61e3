# The span paper: RoBERTa on comment labels and masked copies.
# The paper's settings are the defaults. Add --print_config to see them all.
model:
  class_path: offspan.lightning_modules.SingleLabelModule
  init_args:
    encoder: FacebookAI/roberta-base
data:
  class_path: offspan.datamodules.AugmentedDataModule
