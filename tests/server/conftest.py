import pytest

from tests.support.server_process import ServerProcess, derive_client_key


@pytest.fixture
def get_key_path(tmp_path):
    def get_path(name):
        path = tmp_path / f"{name.replace(' ', '-')}.key"
        if not path.exists():
            private_key = derive_client_key(name)
            private_key.write_private_key(path)
            private_key.write_public_key(f"{path}.pub")
            path.chmod(0o600)
        return path

    return get_path


@pytest.fixture
def server(data_directory):
    with ServerProcess(data_directory) as server_process:
        yield server_process
    assert "Traceback" not in server_process.log_path.read_text()
