from zlib import crc32

from hypothesis import given, strategies

from offspan.text.ngrams import BUCKETS, text_ngrams, word_ngrams


def test_a_word_has_the_buckets_that_saved_models_expect():
    ngrams = [" ", "d", "a", " d", "da", "a ", " da", "da ", " da "]
    assert word_ngrams("Da").tolist() == sorted(crc32(n.encode()) % 2**19 for n in ngrams)


def test_the_end_of_a_run_without_spaces_is_read():
    run = "กขคง" * 30
    assert crc32(b"zork") % BUCKETS in word_ngrams(f"{run}zork")


@given(strategies.lists(strategies.text(max_size=8), max_size=5))
def test_a_text_has_each_bucket_of_its_words_once(words):
    buckets = text_ngrams(words).tolist()
    assert buckets == sorted({bucket for word in words for bucket in word_ngrams(word).tolist()})
    assert all(0 <= bucket < BUCKETS for bucket in buckets)
