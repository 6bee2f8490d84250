"""A folder from `devfarm certs`, and connections made with what it holds."""

import datetime

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from devfarm.core.rpc.identity import server_name
from devfarm.gateway.farm.certificates import Authority, make_certificates


class Certificates:
    """For the users ada and bob, and the maintainer mia."""

    def __init__(self, folder):
        self.folder = folder
        list(make_certificates(folder, ["ada", "bob"], ["mia"], 30, renew=False))
        self.authority = Authority.read(folder / "authority")

    def __getitem__(self, name):
        (found,) = self.folder.glob(f"*/{name}")
        return found

    def for_any_use(self, name, *uris):
        """As cert-manager makes them unless told otherwise: no handshake refuses it."""
        folder, now = self.folder / "others" / name, datetime.datetime.now(datetime.UTC)
        folder.mkdir(parents=True)
        for file in ("ca.crt", "tls.key"):
            (folder / file).write_bytes((self["ada"] / file).read_bytes())
        key = serialization.load_pem_private_key((folder / "tls.key").read_bytes(), None)
        names = [x509.DNSName(name), *map(x509.UniformResourceIdentifier, uris)]
        certificate = x509.CertificateBuilder(
            self.authority.certificate.subject,
            x509.Name([]),
            key.public_key(),
            x509.random_serial_number(),
            now - datetime.timedelta(1),
            now + datetime.timedelta(1),
        ).add_extension(x509.SubjectAlternativeName(names), critical=True)
        signed = certificate.sign(self.authority.key, hashes.SHA256())
        (folder / "tls.crt").write_bytes(signed.public_bytes(serialization.Encoding.PEM))
        return folder

    def channel(self, address, process, folder):
        """It trusts this authority, and shows the folder's certificate, or none."""
        own = [(folder / name).read_bytes() for name in ("tls.key", "tls.crt")] if folder else []
        credentials = grpc.ssl_channel_credentials((self["ada"] / "ca.crt").read_bytes(), *own)
        options = [("grpc.default_authority", server_name(process)), ("grpc.enable_http_proxy", 0)]
        return grpc.secure_channel(address, credentials, options)


def code_of(channel, method):
    """What an empty request is answered with."""
    with channel:
        try:
            list(channel.unary_stream(method)(b"", timeout=60))
        except grpc.RpcError as failure:
            return failure.code().name
    return "OK"
