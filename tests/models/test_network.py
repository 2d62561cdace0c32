"""A company's network: its own certificate authority, and a proxy."""

import ipaddress
import select
import socket
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from fakes.loopback import Handler, Server
from fakes.provider import Provider
from support import spawn

HOST = "models.invalid"


@pytest.fixture
def certificate(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=Company")
    hosts = [x509.DNSName(HOST), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "company.pem").write_bytes(signed.public_bytes(pem) + secret)
    return str(tmp_path / "company.pem")


@pytest.fixture
def provider(certificate):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    with Provider(tls) as server:
        yield server


class _Tunnel(Handler):
    """Takes every connection to the provider, whatever host is asked for."""

    def do_CONNECT(self):
        port, seen = self.server.fake
        seen.append((self.path, self.headers["Proxy-Authorization"]))
        with socket.create_connection(("127.0.0.1", port)) as far:
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while data := (end := select.select(list(other), [], [])[0][0]).recv(65536):
                other[end].sendall(data)


def test_an_unknown_authority_is_explained_and_ssl_cert_file_mends_it(
    desk, certificate, monkeypatch
):
    assert "SSL_CERT_FILE" in desk.ask().reason
    monkeypatch.setenv("SSL_CERT_FILE", certificate + ".missing")
    assert f"{certificate}.missing. SSL_CERT_FILE must" in desk.ask().reason
    monkeypatch.setenv("SSL_CERT_FILE", certificate)
    assert desk.titles() == []


def test_the_systems_store_is_trusted(desk, certificate, monkeypatch):
    system = ssl.get_default_verify_paths()._replace(openssl_cafile=certificate)
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: system)
    assert desk.titles() == []


def test_a_proxy_and_an_authority_may_be_named_in_the_env_file(repo, provider, certificate, home):
    seen = []
    repo.write({"app.py": "x = 1\n"})
    with Server(_Tunnel, (int(provider.origin.rpartition(":")[2]), seen)) as proxy:
        home.mkdir(exist_ok=True)
        (home / ".env").write_text(
            f"HTTPS_PROXY={proxy.url.replace('//', '//me:pw@')}\nSSL_CERT_FILE={certificate}\n"
            f"CUSTOM_BASE_URL=https://{HOST}/v1\nREVIEW_MODEL=m\n"
        )
        review = spawn("review")
        said = review.communicate()
    assert review.returncode == 0, said
    assert provider.requests
    assert set(seen) == {(f"{HOST}:443", "Basic bWU6cHc=")}


class _Locked(Handler):
    def do_CONNECT(self):
        self.server.fake.append(self.path)
        self.send_error(407)


def test_a_proxy_that_refuses_the_password_is_asked_once(desk, monkeypatch):
    seen = []
    desk.env["CUSTOM_BASE_URL"] = f"https://{HOST}/v1"
    with Server(_Locked, seen) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//me:wrong@"))
        assert "http://USER:PASSWORD@HOST:PORT" in desk.ask().reason
    assert len(seen) == 1
