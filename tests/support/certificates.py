"""Self-signed certificates."""

import base64
import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs12


class Certificate:
    def __init__(self, host):
        key, now = rsa.generate_private_key(65537, 2048), datetime.datetime.now(datetime.UTC)
        name, day = x509.Name.from_rfc4514_string(f"CN={host}"), datetime.timedelta(1)
        made = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        made = made.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), False)
        signed, pem = made.sign(key, hashes.SHA256()), serialization.Encoding.PEM
        plain = serialization.NoEncryption()
        self.pem = signed.public_bytes(pem).decode()
        self.key = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain).decode()
        bundle = pkcs12.serialize_key_and_certificates(None, key, signed, None, plain)
        self.as_secret = {
            "payload": base64.b64encode(bundle).decode(),
            "payload_content_type": "application/octet-stream",
            "payload_content_encoding": "base64",
        }
        """The properties of a secret that holds both, in PKCS #12."""
