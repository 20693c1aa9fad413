from pathlib import Path

import pytest

from forethought.tools.workspace import Workspace

WORKSPACE = Workspace(Path("/project"), Path("/agent"))
SECRETS = ".env .ENV.local a/prod.env id_rsa tls.KEY .netrc .ssh/config .AWS/config Credentials.json secrets.yaml"
ORDINARY = ".env.example id_rsa.pub secrets.py credentials.md environment.yml keyboard.txt"


@pytest.mark.parametrize("path", [*SECRETS.split(), *ORDINARY.split()])
def test_secret_files_are_known_by_name(path):
    assert WORKSPACE.is_secret_file(WORKSPACE.root / path) == (path in SECRETS.split())


@pytest.mark.parametrize(
    ("root", "home", "path", "expected"),
    [
        ("/project", "/agent", "/project/.Forethought/policy.yaml", True),
        ("/project", "/project/state", "/project/STATE/config.yaml", True),
        ("/agent", "/agent", "/agent/policy.yaml", True),
        ("/u/.forethought/work", "/u/.forethought", "/u/.forethought/work/notes.md", False),
        ("/agent/work", "/agent", "/agent/work/.forethought/policy.yaml", True),
    ],
)
def test_agent_files_are_known_wherever_the_home_is(root, home, path, expected):
    assert Workspace(Path(root), Path(home)).is_agent_file(Path(path)) is expected
