from offspan.cli.configs import main
from offspan.training.configs import find_config, shipped_configs


def test_the_list_describes_each_config_and_a_name_prints_it(capsys):
    main([])
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines] == list(shipped_configs())
    assert all(len(line.split()) > 4 for line in lines)
    main(["overlays/cpu"])
    assert "MiniLM" in capsys.readouterr().out


def test_a_file_wins_over_a_shipped_name_and_checkout_paths_work_anywhere(tmp_path):
    assert find_config("configs/quickstart.yaml") == shipped_configs()["quickstart"]
    (tmp_path / "quickstart.yaml").touch()
    assert find_config("quickstart.yaml").resolve() == tmp_path / "quickstart.yaml"
