"""The papers' figures, under the names of the configs that reproduce them."""

SPAN_PAPER = "Ravikiran and Chakravarthi (2022)"
SPAN_TEST_COMMENTS = 876
COMMA_PAPER = "Benhur et al. (2021)"

# Table 5: character F1 in percent, by LIME and by IG.
SPANS_OVERALL = {
    "mbert_baseline": (26.35, 44.83),
    "roberta_baseline": (24.26, 37.01),
    "xlmr_baseline": (22.86, 43.13),
    "mbert_augmented": (24.97, 44.83),
    "roberta_augmented": (26.23, 44.98),
    "xlmr_augmented": (21.93, 50.23),
    "mbert_multilabel": (47.137, 44.83),
    "roberta_multilabel": (47.38, 35.83),
    "xlmr_multilabel": (46.76, 42.06),
}
# The same table's two benchmarks, and the best system of the 2022 shared task, with their tiers.
SPANS_OTHERS = {
    "random": ("zero-shot", 39.83),
    "lexicon": ("lexicon-assisted", 37.02),
    "shared task's best": ("supervised", 44.89),
}
# Table 6: that pair for comments of under 30, of 30 to 50, and of over 50 characters.
SPANS_BY_LENGTH = {
    "mbert_baseline": (47.02, 45.79, 32.54, 50.62, 23.27, 42.48),
    "roberta_baseline": (37.35, 36.42, 32.75, 42.04, 20.56, 34.95),
    "xlmr_baseline": (43.05, 51.7, 31.54, 48.69, 18.63, 40.49),
    "mbert_augmented": (48.45, 45.79, 32.62, 50.62, 21.29, 42.48),
    "roberta_augmented": (50.21, 45.86, 32.71, 50.71, 22.8, 42.66),
    "xlmr_augmented": (31.19, 59.47, 27.58, 57.01, 19.17, 47.19),
    "mbert_multilabel": (45.7, 45.79, 57.15, 50.62, 42.722, 42.48),
    "roberta_multilabel": (58.66, 45.86, 57.19, 50.71, 43.0, 42.66),
    "xlmr_multilabel": (59.84, 59.47, 57.62, 57.01, 42.95, 47.19),
}

# Table 4: micro F1 on the dev set for aggression, gender bias, communal bias, and overall.
COMMA_DEV = {
    "comma_meitei_attention": (0.470, 0.599, 0.493, 0.521),
    "comma_meitei_mean": (0.471, 0.603, 0.356, 0.477),
    "comma_bangla_attention": (0.642, 0.755, 0.692, 0.696),
    "comma_bangla_mean": (0.635, 0.762, 0.612, 0.670),
    "comma_hindi_attention": (0.594, 0.816, 0.909, 0.773),
    "comma_hindi_mean": (0.683, 0.827, 0.902, 0.804),
    "comma_multi_attention": (0.618, 0.839, 0.661, 0.706),
    "comma_multi_mean": (0.612, 0.823, 0.891, 0.791),
}
# Table 5: micro F1 and instance F1 on the test set.
COMMA_TEST = {
    "comma_meitei_attention": (0.472, 0.129),
    "comma_meitei_mean": (0.436, 0.080),
    "comma_bangla_attention": (0.579, 0.223),
    "comma_bangla_mean": (0.572, 0.201),
    "comma_hindi_attention": (0.662, 0.326),
    "comma_hindi_mean": (0.683, 0.336),
    "comma_multi_attention": (0.685, 0.322),
    "comma_multi_mean": (0.601, 0.280),
}
# The same for the shared task's winner, on the multilingual set.
COMMA_WINNER = (0.713, 0.371)
