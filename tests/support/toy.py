"""Corpora in the real files' layout, in which planted words alone decide each label."""

import csv
import random

NEUTRAL = ["padam", "paatu", "semma", "nalla", "romba", "indha", "bro", "scene", "vera", "level"]
NEUTRAL += ["hero", "climax", "music", "story", "first", "day", "show", "fans", "waiting", "like"]
OFFENSIVE_WORDS = ["zork", "yuck"]
# For each ComMA task, the word that gives each label.
COMMA_WORDS = {
    "aggression": {"NAG": None, "CAG": "tsk", "OAG": "grr"},
    "gender": {"NGEN": None, "GEN": "quux"},
    "communal": {"NCOM": None, "COM": "xyzzy"},
}
VOCABULARY = [*NEUTRAL, *OFFENSIVE_WORDS, "tsk", "grr", "quux", "xyzzy"]
TRAIN_ROWS, HELD_OUT_ROWS, SPAN_TEST_ROWS = 321, 41, 7  # odd, so that ranks get unequal parts


def write_toy_corpora(folder):
    rng = random.Random(0)

    def write(name, header, rows):
        (folder / name).parent.mkdir(exist_ok=True)
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, dialect="excel-tab").writerows([header, *rows] if header else rows)

    def comment(*planted):
        words = [*rng.sample(NEUTRAL, rng.randint(3, 8)), *filter(None, planted)]
        rng.shuffle(words)
        return " ".join(words)

    def labelled(count):
        labels = [rng.randint(0, 1) for _ in range(count)]
        return [(comment(label and rng.choice(OFFENSIVE_WORDS)), label) for label in labels]

    def annotated(count):
        for word in rng.choices(OFFENSIVE_WORDS, k=count):
            text = comment(word)
            yield text, list(range(text.index(word), text.index(word) + len(word)))

    def comma(count):
        for row in range(count):
            labels = {task: rng.choice(list(words)) for task, words in COMMA_WORDS.items()}
            text = comment(*(COMMA_WORDS[task][label] for task, label in labels.items()))
            yield f"C1.{row}0", f"{text} !!", f"({','.join(labels.values())})"

    fine = ["Not_offensive", "Offensive_Untargetede"]
    dev = [(text, fine[label], 0) for text, label in labelled(HELD_OUT_ROWS)]
    write("codemix-tamil/train_tamil_offensive_binary.tsv", "01", labelled(TRAIN_ROWS))
    write("codemix-tamil/tamil_offensive_sentiment_dev.tsv", None, dev)
    write(
        "codemix-tamil/test_tamil_offensive_binary.tsv", ("text", "labels"), labelled(HELD_OUT_ROWS)
    )
    write("dosa-tamil/train_full.tsv", ("spans", "text"), annotated(80))
    write("dosa-tamil/test.tsv", ("text", "spans"), annotated(SPAN_TEST_ROWS))
    test = list(comma(HELD_OUT_ROWS))
    test += [("C1.00", *test[1][1:]), ("1234567890123456789", "?!", "(NAG,NGEN,NCOM)")]
    write("comma/train_multi.tsv", ("ID", "Text", "Labels"), comma(TRAIN_ROWS))
    write("comma/dev_multi.tsv", ("ID", "Text", "Labels"), comma(HELD_OUT_ROWS))
    write("comma/test_multi.tsv", ("ID", "Text"), [row[:2] for row in test])
    write("comma/gold_multi.tsv", ("ID", "Labels"), [row[::2] for row in test])


def own_rows(count=400, abusive_share=0.3, seed=0):
    """A user's table, in which a planted word decides the label."""
    rng, rows = random.Random(seed), [("id", "comment", "label", "language")]
    for row in range(count):
        planted = [rng.choice(OFFENSIVE_WORDS)] * (rng.random() < abusive_share)
        words = [*rng.sample(NEUTRAL, rng.randint(3, 8)), *planted]
        rng.shuffle(words)
        rows.append((f"c{row}", " ".join(words), "insult" if planted else "ok", "ab"[row % 2]))
    return rows


def write_span_file(path, count, clean_share=0.0, words=(6, 12), extra_words=0):
    """A user's spans: a planted word and `extra_words` after it, or none in a clean comment."""
    rng, rows = random.Random(0), [("text", "spans")]
    for _ in range(count):
        parts, spans = rng.choices(NEUTRAL, k=rng.randint(*words)), []
        if rng.random() >= clean_share:
            place = rng.randrange(len(parts) - extra_words)
            parts[place] = rng.choice(OFFENSIVE_WORDS)
            start = sum(len(word) + 1 for word in parts[:place])
            spans = [[start, start + len(" ".join(parts[place : place + 1 + extra_words]))]]
        rows.append((" ".join(parts), spans))
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path
