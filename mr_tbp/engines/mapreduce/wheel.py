"""A wheel of the very code that is running, however it was installed, for new nodes to import."""

import base64
import hashlib
import zipfile
from importlib.metadata import requires
from pathlib import Path

import mr_tbp
from mr_tbp.engines.mapreduce.samples import package_files

WHEEL_NAME = f"mr_tbp-{mr_tbp.__version__}-py3-none-any.whl"


def write_wheel(folder: Path) -> None:
    info = f"mr_tbp-{mr_tbp.__version__}.dist-info"
    files = {name: file.read_bytes() for name, file in package_files().items()}
    metadata = ["Metadata-Version: 2.1", "Name: mr-tbp", f"Version: {mr_tbp.__version__}"]
    metadata += [f"Requires-Dist: {need}" for need in requires("mr-tbp") or () if "extra ==" not in need]
    files[f"{info}/METADATA"] = "\n".join([*metadata, ""]).encode()
    files[f"{info}/WHEEL"] = (
        b"Wheel-Version: 1.0\nGenerator: mr-tbp\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    record = [
        f"{name},sha256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip('=')},{len(data)}"
        for name, data in files.items()
    ]
    files[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,", ""]).encode()
    with zipfile.ZipFile(folder / WHEEL_NAME, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
