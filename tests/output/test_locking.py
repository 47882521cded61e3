import errno

import pytest
from filelock import FileLock

from offspan.output.run_folder import RunFolder, locked


# Which of these filelock raises depends on its version and on the file system.
@pytest.mark.parametrize("refusal", [NotImplementedError(), OSError(errno.ENOLCK, "No locks")])
def test_a_file_system_without_locks_gets_a_warning(tmp_path, monkeypatch, caplog, refusal):
    def acquire(_):
        raise refusal

    monkeypatch.setattr(FileLock, "acquire", acquire)
    with locked(RunFolder(tmp_path / "run")):
        assert "has no locks" in caplog.text
