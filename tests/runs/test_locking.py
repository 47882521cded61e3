from filelock import FileLock

from offspan.runs.folder import RunFolder
from offspan.runs.locking import locked


def test_a_file_system_without_locks_gets_a_warning(tmp_path, monkeypatch, caplog):
    def acquire(_):
        raise NotImplementedError  # what older versions of filelock raise there

    monkeypatch.setattr(FileLock, "acquire", acquire)
    with locked(RunFolder(tmp_path / "run")):
        assert "has no locks" in caplog.text
