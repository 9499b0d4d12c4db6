import os

import pytest

# Tests reach nothing beyond loopback, whatever the machine's own AWS settings are.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "MR_TBP_PSEUDONYM_KEY": "testing",
    "OPENBLAS_NUM_THREADS": "1",
}


# These two import what they need when they are used, so that other tests start without moto or Numba.
@pytest.fixture
def cloud(monkeypatch):
    """A mock of S3 and EMR on loopback."""
    from tests.aws import serving

    with serving(monkeypatch) as cloud:
        yield cloud


@pytest.fixture(scope="module")
def claims(tmp_path_factory):
    """A small file of claims."""
    from tests.jobs import claims_file

    return claims_file(tmp_path_factory.mktemp("claims"), tasks=200)
