# Rebuilds `base`, the light model that the package holds, from open corpora in ten languages.
model:
  class_path: offspan.lightning_modules.LightModule
  init_args:
    penalty: 2.0
    buckets: 1048576
    word_pairs: true # A threat seldom has a word that is rude alone.
    threshold: 0.5 # One that is fitted on these corpora is too high for other platforms.
    part_penalty: 0.7
data:
  class_path: offspan.datamodules.OwnDataModule
  init_args:
    fold: true
    only_words: true
    disguised_share: 0.05
    train_on_spans: true
    held_out: 0.02
    sources: # The weights keep a large corpus from drowning a small one.
      - {corpus: wikipedia-talk, max_rows: 12000, weight: 0.7, balance: true}
      - {corpus: davidson, max_rows: 16000, weight: 0.75, balance: true}
      - {corpus: surge}
      - {corpus: convabuse, balance: true}
      - {corpus: edos, tasks: {label_sexist: toxic}, max_rows: 16000, weight: 0.3, balance: true}
      - {corpus: semeval, without_spans: 1}
      - {corpus: uli, name: uli-english, train_file: [train_en_l3.csv, test_en_l3.csv], balance: true}
      - {corpus: uli, name: uli-hindi, train_file: [train_hi_l3.csv, test_hi_l3.csv], balance: true, romanised: 0.5}
      - {corpus: uli, name: uli-tamil, train_file: [train_ta_l3.csv, test_ta_l3.csv], balance: true, romanised: 0.5}
      - {corpus: codemix-tamil, max_rows: 20000, weight: 0.6, balance: true}
      - {corpus: mold, name: mold, train_file: [MOLDV2_train.csv, MOLDV2_test.csv], balance: true, romanised: 0.5}
      - {corpus: vihos, weight: 1.7}
      - {corpus: germeval, name: germeval, train_file: [germeval2018.training.txt, germeval2018.test.txt], balance: true}
      - {corpus: gahd, weight: 0.4, balance: true}
      - {corpus: chile, balance: true}
      - {corpus: cold, name: cold, train_file: [train.csv, test.csv], max_rows: 16000, weight: 0.75}
      - {corpus: korean-curses, balance: true}
      - {corpus: russian-vk, balance: true}
      - corpus: tatoeba
        name: everyday
        clean_file: [tatoeba.hin-eng.hin, tatoeba.tam-eng.tam, tatoeba.mar-eng.mar, tatoeba.vie-eng.vie, tatoeba.deu-eng.deu, tatoeba.spa-eng.spa, tatoeba.cmn-eng.cmn, tatoeba.kor-eng.kor, tatoeba.rus-eng.rus]
        weight: 4
        romanised: 0.75
      - corpus: tatoeba
        name: everyday-english
        clean_file: [tatoeba.hin-eng.eng, tatoeba.tam-eng.eng, tatoeba.mar-eng.eng, tatoeba.vie-eng.eng, tatoeba.deu-eng.eng, tatoeba.spa-eng.eng, tatoeba.cmn-eng.eng, tatoeba.kor-eng.eng, tatoeba.rus-eng.eng]
        weight: 2
      - {corpus: written, name: written, span_file: sentences.txt, span_task: toxic, weight: 4, romanised: 0.5}
      - {corpus: written, name: written-terms, lexicon_file: terms.txt, weight: 2.5, romanised: 0.5}
      - {corpus: surge, name: surge-terms, lexicon_file: profanity_en.csv, weight: 0.4}
      - {corpus: ldnoobw, name: ldnoobw, lexicon_file: [en.txt, hi.txt, de.txt, es.txt, zh.txt, ko.txt, ru.txt], weight: 0.4}
      # These teach nothing. They keep the comments of the test sets out of training.
      - {corpus: dosa-tamil, exclude_file: test.tsv}
      - {corpus: semeval, name: semeval-test, exclude_file: tsd_test.csv}
      - {corpus: comma, exclude_file: [test_multi.tsv, test_hin.tsv, test_ben.tsv, test_mni.tsv]}
      - {corpus: hatecheck, exclude_file: [english.csv, hindi.csv], text_column: test_case}
trainer:
  max_epochs: 1
  accelerator: cpu
  devices: 1
  precision: 32-true
spans:
  methods: [token]
  ig: {tolerance: 0.1}
  lime: {samples: 500, tolerance: 0.05}
  val_count: 1000
  test_count: 1000
  phrase: {span_words: null, trim: true}
  decoder: {threshold: 0.5, relative: true}
