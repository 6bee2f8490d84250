"""`generate` makes the stubs, `baseline` records the protos as released, `check` checks both."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from devfarm.core.programs import ensure_program

PROTO = Path(__file__).resolve().parent.parent / "proto"
# The contracts as last released. Nothing may break them.
BASELINE = PROTO / "baseline.binpb"


def generate(into: Path) -> None:
    sources = sorted(str(path.relative_to(PROTO)) for path in PROTO.rglob("*.proto"))
    outputs = [f"--{kind}_out={into}" for kind in ("python", "grpc_python")]
    outputs += [f"--{kind}_out=quiet:{into}" for kind in ("mypy", "mypy_grpc")]
    plugins = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(
        [sys.executable, "-m", "grpc_tools.protoc", "--proto_path=.", *outputs, *sources],
        cwd=PROTO,
        env={**os.environ, "PATH": plugins},
        check=True,
    )
    for source in sources:
        if "\nservice " not in (PROTO / source).read_text():
            for empty_stub in into.glob(source.replace(".proto", "_pb2_grpc.py*")):
                empty_stub.unlink()


def stubs_in(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("devfarm/v1/*_pb2*.py*")}


def buf(*arguments: str | Path, folder: Path = PROTO) -> None:
    command = [ensure_program("buf", "buf >=1.60,<2"), *arguments]
    if status := subprocess.run(command, cwd=folder).returncode:
        sys.exit(status)


def refuse_breaking_changes(folder: Path = PROTO) -> None:
    buf("breaking", "--against", BASELINE, folder=folder)


def check() -> None:
    buf("lint")
    refuse_breaking_changes()
    with tempfile.TemporaryDirectory() as fresh:
        generate(Path(fresh))
        stale = stubs_in(Path(fresh)).items() ^ stubs_in(PROTO).items()
    if stale:
        names = ", ".join(sorted({name for name, _ in stale}))
        sys.exit(f"The stubs do not match the protos ({names}); run `make stubs`.")


if __name__ == "__main__":
    if sys.argv[1:] == ["generate"]:
        generate(PROTO)
    elif sys.argv[1:] == ["baseline"]:
        buf("build", "--exclude-source-info", "--output", BASELINE)
    else:
        check()
