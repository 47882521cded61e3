"""Data that runs of format 3 started with. Their digests are in `version_3/digests.json`."""

from tests.support.tables import write_table
from tests.support.toy import own_rows

ARGUMENTS = {
    "tamil": "--config=spans_supervised",
    "augmented": "--config=xlmr_multilabel",
    "comma": "--config=comma_multi_mean",
    "labels": "--config=own_data --data.train_file=labels.csv",
    "later file": "--config=own_data --data.train_file=[labels.csv,later.csv]",
    "corrections": "--config=own_data --data.train_file=labels.csv --data.corrections=later.csv",
    "spans": "--config=own_data --data.train_file=labels.csv --data.span_file=spans.jsonl",
}


def write_files():
    header, *rows = own_rows(200)
    write_table("labels.csv", [header, *rows])
    flipped = [(text, "ok" if label == "insult" else "insult") for _, text, label, _ in rows[:20]]
    write_table("later.csv", [("comment", "label"), *flipped, ("a new zork", "insult")])
    spans = [(text, [[0, 3]] if label == "insult" else []) for _, text, label, _ in rows]
    write_table("spans.jsonl", [("text", "spans"), *spans])
