"""`devfarm certs`: a farm's own authority, and certificates for its processes and its people."""

import base64
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from devfarm.core.errors import InputError
from devfarm.core.rpc.credentials import FILE_NAMES
from devfarm.core.rpc.identity import NAME_PATTERN, PROCESSES, Identity, server_name

_AUTHORITY_DAYS = 3650
# A certificate must hold at once on a machine whose clock is behind.
_CLOCK_SKEW = timedelta(hours=1)


def make_certificates(
    folder: Path, users: Sequence[str], maintainers: Sequence[str], days: int, *, renew: bool
) -> Iterator[str]:
    """Yields a line on each thing that it makes. The authority is never replaced."""
    people = [Identity("user", n) for n in users] + [Identity("maintainer", n) for n in maintainers]
    _check(people)
    if not (folder / "authority").exists():
        _start_authority(folder)
        yield f"{folder}/authority: the farm's authority. Keep it off the cluster."
    authority = Authority.read(folder / "authority")
    if renew or not (folder / "secrets.json").exists():
        for name in PROCESSES:
            authority.issue(Identity("process", name), days, folder / "processes" / name)
        _write(folder / "secrets.json", _secrets(folder / "processes"))
        yield f"{folder}/secrets.json: the processes' Secrets, for `kubectl apply -n devfarm -f`."
    elif not people:
        raise InputError(f"{folder} is complete; give --user, --maintainer or --renew")
    for person in people:
        authority.issue(person, days, folder / "people" / person.name)
        yield f"{folder}/people/{person.name}: the DEVFARM_TLS_DIR of {person}."


@dataclass(frozen=True)
class Authority:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @classmethod
    def read(cls, folder: Path) -> "Authority":
        try:
            certificate = x509.load_pem_x509_certificate((folder / "tls.crt").read_bytes())
            key = load_pem_private_key((folder / "tls.key").read_bytes(), None)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"{folder} is damaged; restore it from a backup") from error
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise InputError(f"{folder} was not made by `devfarm certs`; name a new folder")
        return cls(certificate, key)

    def issue(self, holder: Identity, days: int, folder: Path) -> None:
        """A layer's certificate can only serve, and a person's can only call."""
        names: list[x509.GeneralName] = [x509.UniformResourceIdentifier(holder.uri)]
        uses = []
        if holder.kind == "process":
            names.append(x509.DNSName(server_name(holder.name)))
            uses.append(ExtendedKeyUsageOID.SERVER_AUTH)
        if holder.kind != "process" or holder.name == "reconciler":
            uses.append(ExtendedKeyUsageOID.CLIENT_AUTH)
        key = ec.generate_private_key(ec.SECP256R1())
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        certificate = (
            _draft(holder.name, key, days)
            .issuer_name(self.certificate.subject)
            .add_extension(issuer, critical=False)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(_key_usage(signs_certificates=False), critical=True)
            .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .sign(self.key, hashes.SHA256())
        )
        _write_folder(folder, self.certificate, certificate, key)


def _check(people: Sequence[Identity]) -> None:
    names = [person.name for person in people]
    for name in names:
        if not re.fullmatch(NAME_PATTERN, name):
            raise InputError(
                f"{name!r} cannot be a name; use up to 63 lower-case letters, digits, dots, "
                "hyphens and underscores, such as ada.lovelace"
            )
        if names.count(name) > 1:
            raise InputError(f"{name} is named twice; a maintainer can do all that a user can")


def _start_authority(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} holds other things; name a new folder for the certificates")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _draft("devfarm authority", key, _AUTHORITY_DAYS)
        .issuer_name(_named("devfarm authority"))
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_key_usage(signs_certificates=True), critical=True)
        .sign(key, hashes.SHA256())
    )
    _write_folder(folder / "authority", certificate, certificate, key)
    _write(folder / ".gitignore", b"*\n")


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _draft(name: str, key: ec.EllipticCurvePrivateKey, days: int) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(_named(name))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + timedelta(days=days))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _key_usage(*, signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=signs_certificates,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )


def _secrets(processes: Path) -> bytes:
    items = [
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "kubernetes.io/tls",
            "metadata": {"name": f"{process}-tls"},
            "data": {
                name: base64.b64encode((processes / process / name).read_bytes()).decode()
                for name in FILE_NAMES
            },
        }
        for process in PROCESSES
    ]
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=2).encode()


def _write_folder(
    folder: Path,
    authority: x509.Certificate,
    own: x509.Certificate,
    key: ec.EllipticCurvePrivateKey,
) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _write(folder / "ca.crt", authority.public_bytes(Encoding.PEM))
    _write(folder / "tls.crt", own.public_bytes(Encoding.PEM))
    _write(folder / "tls.key", key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))


def _write(path: Path, content: bytes) -> None:
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
