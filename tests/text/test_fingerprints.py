from offspan.text.fingerprints import stable_random


def test_the_number_ignores_case_and_spacing_but_not_its_purpose():
    assert (
        stable_random("Semma  padam\n", "a")
        == stable_random("semma padam", "a")
        != stable_random("semma padam", "b")
    )


def test_lots_are_spread_evenly():
    assert 450 < sum(stable_random(str(number), "a") < 0.1 for number in range(5000)) < 550
