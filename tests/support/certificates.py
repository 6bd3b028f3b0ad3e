"""Certificates for the servers that tests start."""

from support import run


def make_certificate(certificate, key, *names):
    """Writes a self-signed certificate for names such as DNS:localhost, and its key."""
    run(
        *("openssl", "req", "-x509", "-noenc", "-newkey", "ec", "-subj", "/CN=test"),
        *("-pkeyopt", "ec_paramgen_curve:P-256", "-addext", f"subjectAltName={','.join(names)}"),
        *("-out", certificate, "-keyout", key),
    )
    return certificate
