import pytest

from devfarm.core.errors import InputError
from devfarm.core.workbench.environments.names import check_names
from devfarm.v1.environment_pb2 import Packages

NO_NAMES = ["", "-e .", "--index-url=x", ".", "../x", "/x", "x.whl", "x.tar.gz", "a/b", "a\nb"]
NO_NAMES += ["git+https://example.test/x", "x @ https://example.test/x", "x; touch y", "$(x)"]


@pytest.mark.parametrize(
    ("language", "name"),
    [
        *((language, name) for language in ("python", "node") for name in NO_NAMES),
        *(("python", name) for name in ("x.zip[a]", "x; os_name == 'posix'")),
        *(("node", name) for name in ("x@npm:y", "x@file:y", "x@a/b", "x@..", "x@y.tgz")),
    ],
)
def test_a_path_an_address_or_an_option_is_refused(language, name):
    names = {"python": ["fastapi", "pyjwt[crypto]>=2,<3"], "node": ["zod", "@scope/a.b@^1.2"]}
    check_names(Packages(**names))
    names[language].append(name)

    with pytest.raises(InputError, match="not a package's name"):
        check_names(Packages(**names))
