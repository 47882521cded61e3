# Each listing of the release, and then the commands, flags, choices and names that it holds.
--help: >-
  fit validate test predict label explain calibrate score compare reproduce data configs --version
  tune suggest audit serve export
label --help: >-
  --text --output --format jsonl text csv tsv html semeval --highlight --offsets code-points utf-16
  --threshold --device --precision float32 bfloat16 auto --allow --clean_labels --clean-labels
  --text_column --text-column --id_column --id-column --header
explain --help: >-
  --text --output --format jsonl text csv tsv html semeval --highlight --offsets code-points utf-16
  --threshold --device --precision float32 bfloat16 auto --allow --clean_labels --clean-labels
  --text_column --text-column --id_column --id-column --header --method --decoder --recall_weight
  --recall-weight --fast --all --words
calibrate --help: >-
  --output --method --task --limit --json --device --allow --text_column --text-column --id_column
  --id-column --header --span_column --span-column
score --help: >-
  --json --by --resamples --text_column --text-column --id_column --id-column --header
  --label_columns --label-columns --span_column --span-column --clean_labels --clean-labels
  --label_map --label-map
compare --help: >-
  --json --output
reproduce --help: >-
  -c --config --seeds --only --output --dry_run --dry-run
data --help: >-
  --download --verify --config
fit --help: >-
  -c --config --print_config --run_dir --ckpt_path --seed_everything --trainer --model.help --model
  --data.help --data --spans --spans.methods --spans.methods+ --spans.interval --spans.val_count
  --spans.test_count --spans.explainers --spans.ig --spans.ig.steps --spans.ig.merge noisy_or max
  sum own_third --spans.ig.tolerance --spans.lime --spans.lime.samples --spans.lime.merge
  --spans.lime.seed --spans.lime.tolerance --spans.occlusion --spans.occlusion.merge --spans.decoder
  --spans.decoder.threshold --spans.decoder.relative --spans.decoder.name --spans.decoder.settings
  --spans.phrase --spans.phrase.recall_weight --spans.phrase.span_words --checkpoints
  --checkpoints.monitor --checkpoints.minutes --checkpoints.steps --checkpoints.settle --wandb
  --wandb.mode --wandb.project --wandb.group --wandb.comments --wandb.artifact --trainer.max_epochs
fit --data.help AugmentedDataModule: >-
  --data.copies --data.mask_probability --data.lexicon_file --data.lexicon_ratio --data.keep_overlap
  --data.train_file --data.train_file+ --data.val_file --data.val_file+ --data.test_file
  --data.test_file+ --data.span_file --data.span_file+ --data.val_span_file --data.val_span_file+
  --data.test_span_file --data.test_span_file+ --data.text_column --data.label_columns
  --data.label_columns+ --data.id_column --data.span_column --data.header --data.label_map
  --data.clean_labels --data.clean_labels+ --data.span_task --data.held_out --data.split_seed
  --data.min_epoch_rows --data.train_on_spans --data.batch_size --data.epoch_rows --data.balance
  --data.sample
fit --data.help BaselineDataModule: >-
  --data.keep_overlap --data.train_file --data.train_file+ --data.val_file --data.val_file+
  --data.test_file --data.test_file+ --data.span_file --data.span_file+ --data.val_span_file
  --data.val_span_file+ --data.test_span_file --data.test_span_file+ --data.text_column
  --data.label_columns --data.label_columns+ --data.id_column --data.span_column --data.header
  --data.label_map --data.clean_labels --data.clean_labels+ --data.span_task --data.held_out
  --data.split_seed --data.min_epoch_rows --data.train_on_spans --data.batch_size --data.epoch_rows
  --data.balance --data.sample
fit --data.help CommaDataModule: >-
  --data.language meitei bangla hindi multi --data.tasks --data.tasks+ --data.remove_urls
  --data.remove_punctuation --data.bangla_emoji --data.batch_size --data.balance --data.train_on_dev
  --data.epoch_rows --data.sample
fit --data.help MultiLabelDataModule: >-
  --data.drop_real_offensive --data.copies --data.mask_probability --data.lexicon_file
  --data.lexicon_ratio --data.keep_overlap --data.train_file --data.train_file+ --data.val_file
  --data.val_file+ --data.test_file --data.test_file+ --data.span_file --data.span_file+
  --data.val_span_file --data.val_span_file+ --data.test_span_file --data.test_span_file+
  --data.text_column --data.label_columns --data.label_columns+ --data.id_column --data.span_column
  --data.header --data.label_map --data.clean_labels --data.clean_labels+ --data.span_task
  --data.held_out --data.split_seed --data.min_epoch_rows --data.train_on_spans --data.batch_size
  --data.epoch_rows --data.balance --data.sample
fit --data.help OwnDataModule: >-
  --data.train_file --data.train_file+ --data.val_file --data.val_file+ --data.test_file
  --data.test_file+ --data.span_file --data.span_file+ --data.val_span_file --data.val_span_file+
  --data.test_span_file --data.test_span_file+ --data.text_column --data.label_columns
  --data.label_columns+ --data.id_column --data.span_column --data.header --data.label_map
  --data.clean_labels --data.clean_labels+ --data.span_task --data.held_out --data.split_seed
  --data.min_epoch_rows --data.train_on_spans --data.batch_size --data.epoch_rows --data.balance
  --data.sample
fit --model.help CommentModule: >-
  --model.encoder --model.pooler --model.dropout --model.max_tokens --model.learning_rate
  --model.weight_decay --model.warmup --model.train_embeddings all used
  --model.gradient_checkpointing --model.threshold likeliest best_f1 --model.false_alarm_rate
  --model.token_head --model.token_learning_rate --model.ngram_weight
fit --model.help MultiLabelModule: >-
  --model.encoder --model.pooler --model.dropout --model.max_tokens --model.learning_rate
  --model.weight_decay --model.warmup --model.train_embeddings all used
  --model.gradient_checkpointing --model.threshold likeliest best_f1 --model.false_alarm_rate
  --model.token_head --model.token_learning_rate --model.ngram_weight
fit --model.help MultiTaskModule: >-
  --model.loss_weights --model.pooler --model.dropout --model.learning_rate --model.weight_decay
  --model.encoder --model.max_tokens --model.warmup --model.train_embeddings all used
  --model.gradient_checkpointing --model.threshold likeliest best_f1 --model.false_alarm_rate
  --model.token_head --model.token_learning_rate --model.ngram_weight
fit --model.help SingleLabelModule: >-
  --model.encoder --model.pooler --model.dropout --model.max_tokens --model.learning_rate
  --model.weight_decay --model.warmup --model.train_embeddings all used
  --model.gradient_checkpointing --model.threshold likeliest best_f1 --model.false_alarm_rate
  --model.token_head --model.token_learning_rate --model.ngram_weight
configs: >-
  comma_bangla_attention comma_bangla_mean comma_best comma_hindi_attention comma_hindi_mean
  comma_meitei_attention comma_meitei_mean comma_multi_attention comma_multi_mean mbert_augmented
  mbert_baseline mbert_multilabel own_data quickstart roberta_augmented roberta_baseline
  roberta_multilabel spans_supervised spans_zero_shot xlmr_augmented xlmr_baseline xlmr_multilabel
  overlays/cpu overlays/ddp overlays/sample
tune --help: >-
  --output --task --json --min_precision --min-precision --min_recall --min-recall
  --false_alarm_rate --false-alarm-rate --base_rate --base-rate --always_flag --always-flag
  --never_flag --never-flag --replace_lists --replace-lists --device --allow --model_clean_labels
  --model-clean-labels --sigmoid --text_column --text-column --id_column --id-column --header
  --label_columns --label-columns --clean_labels --clean-labels --label_map --label-map
  --span_column --span-column --span_types --span-types --label_cutoff --label-cutoff --annotators
suggest --help: >-
  --text --output --format --highlight --keep_columns --keep-columns --offsets --threshold --device
  --precision --always_flag --always-flag --never_flag --never-flag --allow --clean_labels
  --clean-labels --sigmoid --text_column --text-column --id_column --id-column --header --count
  --exclude --task --method
audit --help: >-
  --terms --against --output --json --task --sample --device --allow --threshold
  --model_clean_labels --model-clean-labels --sigmoid --text_column --text-column --id_column
  --id-column --header --label_columns --label-columns --clean_labels --clean-labels --label_map
  --label-map --span_column --span-column --span_types --span-types --label_cutoff --label-cutoff
  --annotators
serve --help: >-
  --host --port --workers --attributes --feedback --no_key --no-key --max_body_bytes
  --max-body-bytes --max_texts --max-texts --max_slow_texts --max-slow-texts --max_slow_characters
  --max-slow-characters --max_queue --max-queue --threshold --device --precision --always_flag
  --always-flag --never_flag --never-flag --allow --clean_labels --clean-labels --sigmoid
export --help: >-
  --output --int8 --check_on --check-on --allow --clean_labels --clean-labels --sigmoid
  --text_column --text-column --id_column --id-column --header
