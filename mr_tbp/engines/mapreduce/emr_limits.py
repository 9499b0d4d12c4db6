"""What EMR would refuse, found before a cluster is paid for."""

import re
from collections.abc import Iterator
from typing import Any

import botocore.session
from botocore.validate import ParamValidator

from mr_tbp.errors import InputError

STEP_CHARACTERS = 10_240


def check_cluster(request: dict[str, Any]) -> None:
    _check_shape("RunJobFlow", request)
    if not 60 <= request["AutoTerminationPolicy"]["IdleTimeout"] <= 604_800:
        raise InputError("EMR takes a max_mins_idle from 1 minute to 7 days")
    if len(request["BootstrapActions"]) > 16:
        raise InputError("EMR takes 16 bootstrap actions, one of which installs mr-tbp")
    if len(request["Tags"]) > 50:
        raise InputError("EMR takes 50 tags, two of which are mr-tbp's")
    for tag in request["Tags"]:
        if not 0 < len(tag["Key"]) <= 128 or len(tag["Value"]) > 256 or tag["Key"].startswith("aws:"):
            raise InputError(
                f"EMR refuses the tag {tag['Key']!r}: a key has up to 128 characters and does not start "
                "with aws:, and a value has up to 256"
            )


def check_step(step: dict[str, Any], spare: int = 0) -> int:
    """Gives its size. `spare` is room for input paths that are not in it yet."""
    _check_shape("AddJobFlowSteps", {"JobFlowId": "j-0", "Steps": [step]})
    size = spare + sum(map(len, [step["HadoopJarStep"]["Jar"], *step["HadoopJarStep"]["Args"]]))
    if size > STEP_CHARACTERS:
        raise InputError(
            f"a step would have up to {size:,} characters, and EMR takes {STEP_CHARACTERS:,}; "
            "give a shorter --work-dir or fewer settings"
        )
    return size


def _check_shape(action: str, request: dict[str, Any]) -> None:
    shape = botocore.session.get_session().get_service_model("emr").operation_model(action).input_shape
    report = ParamValidator().validate(request, shape)
    for fault in [report.generate_report()] if report.has_errors() else _faults(request, shape, action):
        raise InputError(f"EMR would refuse the request: {fault}")


def _faults(value: Any, shape: Any, where: str) -> Iterator[str]:
    """boto3 leaves these of the API's published limits to the service."""
    if shape.type_name == "structure":
        for name, member in value.items():
            yield from _faults(member, shape.members[name], f"{where}.{name}")
    elif shape.type_name == "list":
        for item in value:
            yield from _faults(item, shape.member, where)
    elif shape.type_name == "string":
        if len(value) > shape.metadata.get("max", len(value)):
            yield f"{where} is longer than {shape.metadata['max']:,} characters"
        if shape.enum and value not in shape.enum:
            yield f"{where} is {value!r}, and not one of {', '.join(shape.enum)}"
        if re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", value):
            yield f"{where} holds a control character"
