from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from offspan.explain.readings import read
from offspan.schema import Comment


@settings(max_examples=40)
@given(lines=st.lists(st.integers(5, 50), min_size=5, max_size=9), rng=st.randoms())
def test_asking_for_every_word_adds_no_flagged_window(untrained, lines, rng):
    text = "\n".join("padam " * words for words in lines)
    (reading,), (task,) = read(untrained(), [Comment("0", text)]), untrained().tasks
    windows = [
        replace(window, probabilities={task.name: rng.choice([[0.9, 0.1], [0.1, 0.9]])})
        for window in reading.windows
    ]
    reading = replace(reading, windows=tuple(windows))
    flagged, every = reading.to_explain(task, False), reading.to_explain(task, True)
    assert flagged == [window for window in every if window.is_flagged(task)]
    assert bool(flagged) == any(window.is_flagged(task) for window in windows)
    assert len({word for window in every for word in window.passage.words}) == sum(lines)
