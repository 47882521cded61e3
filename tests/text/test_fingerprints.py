from offspan.text.fingerprints import lot


def test_a_lot_ignores_case_and_spacing_but_not_its_purpose():
    assert lot("Semma  padam\n", "a") == lot("semma padam", "a") != lot("semma padam", "b")


def test_lots_are_spread_evenly():
    assert 450 < sum(lot(str(number), "a") < 0.1 for number in range(5000)) < 550
