import re
from pathlib import PurePosixPath

import pytest
import yaml

from tests.farm import ROOT


@pytest.mark.parametrize("variable", ["DEVFARM_HOME", "XDG_CACHE_HOME"])
def test_where_the_image_writes_is_writable_in_a_pod(variable):
    settings = (ROOT / "Dockerfile").read_text().partition("\nENV ")[2]
    folder = PurePosixPath(re.search(rf"{variable}=(\S+)", settings)[1])
    process = yaml.safe_load((ROOT / "k8s/base/every-process.yaml").read_text())
    (container,) = process["spec"]["template"]["spec"]["containers"]

    writable = [each["mountPath"] for each in container["volumeMounts"] if not each.get("readOnly")]
    assert any(map(folder.is_relative_to, writable))
