import json
from pathlib import Path

import offspan


def test_a_label_studio_question_can_group_the_rows():
    def task(text, language, spans):
        answers = [{"from_name": "language", "value": {"choices": [language]}}]
        answers += [{"value": {"start": start, "end": end}} for start, end in spans]
        return {"data": {"text": text}, "annotations": [{"result": answers}]}

    tasks = [task("you fool", "en", [(4, 8)]), task("po da loosu", "ta", [(6, 11)])]
    Path("export.json").write_text(json.dumps(tasks))
    found = [{"text": "you fool", "spans": [[4, 8]]}, {"text": "po da loosu", "spans": []}]
    groups = offspan.score("export.json", found, by="language")["by"]
    assert [scores["char_f1"] for scores in groups.values()] == [1, 0]
