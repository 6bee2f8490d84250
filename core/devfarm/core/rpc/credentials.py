"""A folder with a certificate, its key and its authority, as a Kubernetes TLS Secret has them.

A failed handshake says almost nothing, so whatever can be wrong with them is named here.
"""

import functools
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from devfarm.core.errors import InputError
from devfarm.core.rpc.identity import Identity, identity_in

FILE_NAMES = ("ca.crt", "tls.crt", "tls.key")


@dataclass(frozen=True)
class Credentials:
    folder: Path
    holder: Identity
    expiry: datetime
    authority: bytes
    certificate: bytes
    key: bytes = field(repr=False)

    def renewed(self) -> "Credentials":
        """What the folder holds now, unless that is unusable, as while it is being replaced."""
        try:
            return read_credentials(self.folder)
        except InputError:
            return self


def read_credentials(folder: Path) -> Credentials:
    try:
        found = _parsed(folder, *((folder / name).read_bytes() for name in FILE_NAMES))
    except OSError as error:
        raise InputError(
            f"cannot read {error.filename} ({error.strerror}); DEVFARM_TLS_DIR must be a folder "
            f"with {', '.join(FILE_NAMES)}"
        ) from error
    if found.expiry < datetime.now(UTC):
        raise _unusable(folder, f"expired on {found.expiry:%Y-%m-%d}")
    return found


@functools.lru_cache(1)
def _parsed(folder: Path, authority: bytes, certificate: bytes, key: bytes) -> Credentials:
    try:
        x509.load_pem_x509_certificates(authority)
        own = x509.load_pem_x509_certificate(certificate)
        is_pair = load_pem_private_key(key, None).public_key() == own.public_key()
    except (ValueError, TypeError):
        raise _unusable(folder, "is damaged, or its key is encrypted") from None
    if not is_pair:
        raise _unusable(folder, "does not belong to the key beside it")
    uris = [
        uri
        for extension in own.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for uri in extension.value.get_values_for_type(x509.UniformResourceIdentifier)
    ]
    if not (holder := identity_in(uris)):
        raise _unusable(folder, "names no user or process of a farm")
    return Credentials(folder, holder, own.not_valid_after_utc, authority, certificate, key)


def _unusable(folder: Path, why: str) -> InputError:
    return InputError(f"the certificate in {folder} {why}; get another from `devfarm certs`")
