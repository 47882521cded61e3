# The published corpora. `source` holds the settings with which `{corpus: NAME}` reads one.
codemix-tamil:
  title: "DravidianCodeMix: Tamil-English comments, offensive or not"
  credit: Labelled by the volunteers of Chakravarthi et al. (2021)
  licence: Reported as CC BY 4.0
  source:
    train_file: train_tamil_offensive_binary.tsv
    val_file: tamil_offensive_sentiment_dev.tsv
    test_file: test_tamil_offensive_binary.tsv
    tasks: {label: toxic}
dosa-tamil:
  title: "DOSA: offensive spans in Tamil-English comments"
  credit: Labelled by the annotators of Ravikiran and Annamalai (2021)
  licence: None is stated for the data
  source: {span_file: train_full.tsv, test_span_file: test.tsv, span_task: toxic}
comma:
  title: "ComMA@ICON 2021: aggression, gender bias and communal bias"
  credit: Labelled by the annotators of Kumar et al. (2021)
  licence: CC BY-NC-SA 4.0, for non-commercial use only
  source: {train_file: train_multi.tsv, val_file: dev_multi.tsv}
semeval:
  title: "SemEval-2021 Task 5: toxic spans in English posts from Civil Comments"
  credit: Labelled by the crowd annotators of Pavlopoulos et al. (2021)
  licence: CC0
  source: {span_file: tsd_train.csv, val_span_file: tsd_trial.csv, test_span_file: tsd_test.csv, span_task: toxic}
vihos:
  title: "ViHOS: hateful and offensive spans in Vietnamese comments"
  credit: Labelled by the annotators of Hoang et al. (2023)
  licence: MIT
  source: {span_file: train.csv, val_span_file: dev.csv, test_span_file: test.csv, span_task: toxic}
hatecheck:
  title: "HateCheck: functional tests in English and Hindi, for testing only"
  credit: Written by Röttger et al. (2021, 2022), and checked by their annotators
  licence: CC BY 4.0
wikipedia-talk:
  title: English comments from Wikipedia's talk pages
  credit: Labelled by the annotators of Pavlopoulos et al. (2020)
  licence: Apache-2.0
  source: {train_file: [gc.csv, gn.csv], tasks: {label: toxic}}
davidson:
  title: English tweets with hate speech, offensive language or neither
  credit: Labelled by the annotators of Davidson et al. (2017)
  licence: MIT
  source: {train_file: labeled_data.csv, tasks: {class: toxic}, label_map: {0: 1, 2: 0}}
surge:
  title: English social media comments, and a list of profanity
  credit: Labelled by Surge AI
  licence: MIT
  source: {train_file: toxicity_en.csv, tasks: {is_toxic: toxic}}
convabuse:
  title: "ConvAbuse: English messages to chatbots"
  credit: Labelled by the annotators of Cercas Curry et al. (2021)
  licence: CC BY 4.0
  source: {train_file: ConvAbuseEMNLPfull.csv, tasks: {label: toxic}, annotators: vote}
edos:
  title: "EDOS: English posts, sexist or not. One that is not sexist need not be clean"
  credit: Labelled by the annotators of Kirk et al. (2023)
  licence: CC0
  source: {train_file: edos_labelled_aggregated.csv, tasks: {label_sexist: sexist}}
uli:
  title: "Uli: tweets in Indian English, Hindi and Tamil. l1 is gendered abuse, and l3 explicit or aggressive"
  credit: Labelled by the annotators of Arora et al. (2023), for Tattle
  licence: CC BY 4.0
  source:
    train_file: [train_en_l3.csv, train_hi_l3.csv, train_ta_l3.csv]
    test_file: [test_en_l3.csv, test_hi_l3.csv, test_ta_l3.csv]
    tasks: {a1: toxic, a2: toxic, a3: toxic, a4: toxic, a5: toxic, a6: toxic}
mold:
  title: "MOLD: Marathi tweets, offensive or not"
  credit: Labelled by the annotators of Gaikwad et al. (2021) and Zampieri et al. (2022)
  licence: CC BY 4.0
  source: {train_file: MOLDV2_train.csv, test_file: MOLDV2_test.csv, tasks: {subtask_a: toxic}}
chile:
  title: Spanish tweets on protests and on Chile's constitutional convention
  credit: Labelled by the coders of the Training Data Lab
  licence: CC BY 4.0
  source: {train_file: [goldstd_protests.csv, goldstd_Convention.csv], tasks: {coder_1: toxic, coder_2: toxic}}
germeval:
  title: "GermEval 2018: German tweets, offensive or not"
  credit: Labelled by the annotators of Wiegand et al. (2018)
  licence: CC BY 4.0
  source:
    train_file: germeval2018.training.txt
    test_file: germeval2018.test.txt
    tasks: {label: toxic}
    clean_labels: [OTHER]
gahd:
  title: "GAHD: German hate speech that was written to fool models, with contrasting pairs"
  credit: Written and labelled by the annotators of Goldzycher et al. (2024)
  licence: CC BY 4.0
  source: {train_file: gahd.csv, tasks: {label: toxic}}
cold:
  title: "COLD: Chinese comments on race, gender and region, offensive or not"
  credit: Labelled by Deng et al. (2022)
  licence: Apache-2.0
  source: {train_file: train.csv, test_file: test.csv, tasks: {label: toxic}}
korean-curses:
  title: Korean comments, with curses or without
  credit: Labelled by 2runo
  licence: MIT
  source: {train_file: dataset.txt, tasks: {label: toxic}}
russian-vk:
  title: Russian comments from VK, toxic or not
  credit: Labelled for the thesis of alla-g
  licence: MIT
  source: {train_file: russian_distorted_toxicity.tsv, tasks: {toxicity: toxic}}
tatoeba:
  title: "Tatoeba: everyday sentences in 16 languages, with no labels"
  credit: Written by Tatoeba's contributors, and chosen by Artetxe and Schwenk (2018)
  licence: CC BY 2.0 FR
  source: {clean_file: tatoeba.deu-eng.eng, header: false}
ldnoobw:
  title: Lists of obscene words in seven languages. Some entries are ordinary words
  credit: Collected by Shutterstock and its contributors
  licence: CC BY 4.0
  source: {lexicon_file: en.txt}
written:
  title: "offspan's own sentences and terms: threats, insults, small talk and harmless identity sentences"
  credit: Written and labelled by a language model
  licence: Part of offspan
  source: {span_task: toxic} # Its files, sentences.txt and terms.txt, are in the package.
