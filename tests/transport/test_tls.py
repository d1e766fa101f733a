"""Whom the client trusts, and how it proves who it is."""

import hashlib
import ipaddress
import ssl
from datetime import datetime, timedelta, timezone

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

LOOPBACK = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))


class Identity:
    """A self-signed certificate, which is thus its own authority."""

    def __init__(self, folder, name, host=LOOPBACK):
        key = ec.generate_private_key(ec.SECP256R1())
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        now, day = datetime.now(timezone.utc), timedelta(days=1)
        certificate = (
            x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
            .add_extension(x509.SubjectAlternativeName([host]), critical=False)
            .sign(key, hashes.SHA256()))
        self.pem = certificate.public_bytes(serialization.Encoding.PEM).decode()
        self.key = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8,
                                     serialization.NoEncryption()).decode()

        # OpenSSL finds a root in a directory by a hash of its subject, less the DER header.
        digest = hashlib.sha1(subject.public_bytes()[2:]).digest()
        self.file = folder / name / f"{int.from_bytes(digest[:4], 'little'):08x}.0"
        self.file.parent.mkdir()
        self.file.write_text(self.pem)
        self.key_file = folder / f"{name}.key"
        self.key_file.write_text(self.key)

    def server(self, client=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.file, self.key_file)
        if client:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(client.file)
        return context


@pytest.fixture
def ours(tmp_path):
    return Identity(tmp_path, "ours")


@pytest.fixture
def other(tmp_path):
    return Identity(tmp_path, "other")


def outcomes(results):
    return [result.get("status") or result["kind"] for result in results]


def test_trust_is_decided_for_each_request(serve, send, ours, other):
    url = serve(tls=ours.server()).url
    results = send({"url": url, "ca": other.pem + ours.pem}, {"url": url, "insecure": True},
                   {"url": url, "ca": other.pem}, {"url": url}, {"url": url, "ca": "not PEM"})
    assert outcomes(results) == [200, 200, "retry", "retry", "invalid"]
    assert "certificate" in results[2]["error"]


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_a_private_authority_excludes_the_system_roots(serve, send, ours, other, variable):
    url = serve(tls=ours.server()).url
    roots = ours.file if variable == "SSL_CERT_FILE" else ours.file.parent
    results = send({"url": url}, {"url": url, "ca": other.pem}, env={variable: str(roots)})
    assert outcomes(results) == [200, "retry"]


def test_reads_pem_as_editors_save_it(serve, send, ours):
    saved = "\ufeff" + ours.pem.replace("\n", "\r\n")
    assert outcomes(send({"url": serve(tls=ours.server()).url, "ca": saved})) == [200]


def test_verifies_the_server_name_in_place_of_the_host(serve, send, tmp_path):
    named = Identity(tmp_path, "named", x509.DNSName("api.localhost"))
    context, greeted = named.server(), []
    context.sni_callback = lambda connection, name, context: greeted.append(name)
    server = serve(tls=context)
    results = send(*({"url": server.url, "ca": named.pem, "server_name": name}
                     for name in ("api.localhost", "wrong.localhost", None)))
    assert outcomes(results) == [200, "retry", "retry"]
    assert greeted == ["api.localhost", "wrong.localhost", None]
    assert [seen["headers"]["Host"] for seen in server.seen] == [f"127.0.0.1:{server.server_port}"]


def test_a_client_certificate_serves_only_its_own_request(serve, send, ours, other):
    server = serve(tls=ours.server(client=other))
    detour = serve(lambda h: h.reply(302, headers={"Location": server.url}), tls=ours.server())
    anonymous = {"url": server.url, "ca": ours.pem}
    known = {**anonymous, "certificate": other.pem, "key": other.key}
    results = send(known, anonymous, {**known, "key": ours.key},
                   {**known, "url": detour.url, "follow": "https://"})
    assert ["status" in result for result in results] == [True, False, False, False]
    assert results[2]["kind"] == "invalid"
    assert len(server.seen) == 1
