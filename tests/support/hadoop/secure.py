"""A Hadoop that admits only Kerberos logins, with a KDC of its own. HDFS speaks only HTTPS."""

import contextlib
import json
from urllib.parse import quote, urlencode

from support import free_port, run, wait_for
from support.certificates import make_certificate
from support.hadoop import USER, cluster
from support.processes import Processes

NAMENODE = "localhost:9871"
REALM = "VONK.TEST"


class SecureHdfs:
    """`env` has what a host needs to reach it, and `ticket` the login of its user alice."""

    def __init__(self, folder):
        self.folder, self.keytab = folder, folder / "keytab"
        self.certificate = folder / "hdfs.crt"
        self.env = {"KRB5_CONFIG": folder / "krb5.conf", "SSL_CERT_FILE": self.certificate}
        self.ticket = {"KRB5CCNAME": folder / "alice"}

    def start_kdc(self, processes):
        port = free_port()
        self.env["KRB5_CONFIG"].write_text(
            f"""
            [libdefaults]
            default_realm = {REALM}
            dns_canonicalize_hostname = false
            qualify_shortname = ""
            udp_preference_limit = 1
            [realms]
            {REALM} = {{
                kdc = 127.0.0.1:{port}
                kdc_listen = 127.0.0.1:{port}
                kdc_tcp_listen = 127.0.0.1:{port}
                database_name = {self.folder}/principals
                key_stash_file = {self.folder}/stash
            }}
        """.replace("    ", "")
        )
        env = {**self.env, "KRB5_KDC_PROFILE": self.env["KRB5_CONFIG"]}
        run("kdb5_util", "create", "-s", "-P", "master", env=env)
        for name in (f"{USER}/localhost", "HTTP/localhost", "alice"):
            run("kadmin.local", "add_principal", "-randkey", name, env=env)
            run("kadmin.local", "ktadd", "-k", self.keytab, name, env=env)
        processes.start("krb5kdc", "-n", env=env)
        login = "kinit", "-kt", self.keytab, "alice"
        wait_for(lambda: run(*login, env={**env, **self.ticket}, check=False).returncode == 0)

    def site(self):
        key, keystore = self.folder / "hdfs.key", self.folder / "hdfs.p12"
        make_certificate(self.certificate, key, "DNS:localhost")
        pair = "-in", self.certificate, "-inkey", key
        run("openssl", "pkcs12", "-export", *pair, "-out", keystore, "-passout", "pass:secret")
        return {
            "core-site.xml": {
                "hadoop.security.authentication": "kerberos",
                "hadoop.http.authentication.type": "kerberos",
                "hadoop.http.authentication.kerberos.principal": f"HTTP/localhost@{REALM}",
                "hadoop.http.authentication.kerberos.keytab": self.keytab,
            },
            "hdfs-site.xml": {
                "dfs.http.policy": "HTTPS_ONLY",
                "dfs.namenode.https-address": NAMENODE,
                "dfs.datanode.https.address": "localhost:9865",
                "dfs.block.access.token.enable": "true",
                "dfs.data.transfer.protection": "authentication",
                "dfs.permissions.enabled": "false",
                "dfs.namenode.kerberos.principal": f"{USER}/localhost@{REALM}",
                "dfs.datanode.kerberos.principal": f"{USER}/localhost@{REALM}",
                "dfs.web.authentication.kerberos.principal": f"HTTP/localhost@{REALM}",
                "dfs.namenode.keytab.file": self.keytab,
                "dfs.datanode.keytab.file": self.keytab,
                "dfs.web.authentication.kerberos.keytab": self.keytab,
            },
            "yarn-site.xml": {
                "yarn.resourcemanager.principal": f"{USER}/localhost@{REALM}",
                "yarn.nodemanager.principal": f"{USER}/localhost@{REALM}",
                "yarn.resourcemanager.keytab": self.keytab,
                "yarn.nodemanager.keytab": self.keytab,
            },
            "ssl-server.xml": {
                "ssl.server.keystore.location": keystore,
                "ssl.server.keystore.type": "pkcs12",
                "ssl.server.keystore.password": "secret",
                "ssl.server.keystore.keypassword": "secret",
            },
        }

    def ask(self, method, path, operation, data=None, **parameters):
        """Asks HDFS directly, as alice. Gives JSON, or for OPEN the bytes."""
        query = urlencode({"op": operation, **parameters})
        url = f"https://{NAMENODE}/webhdfs/v1{quote(path)}?{query}"
        body = self.folder / "body"
        body.write_bytes(data or b"")
        run(
            *("curl", "--silent", "--fail", "--location", "--negotiate", "--user", ":"),
            *("--cacert", self.certificate, "--request", method, "--output", self.folder / "reply"),
            *(["--upload-file", body] if data is not None else []),
            url,
            env={**self.env, **self.ticket},
        )
        reply = (self.folder / "reply").read_bytes()
        return reply if operation == "OPEN" or not reply else json.loads(reply)


@contextlib.contextmanager
def secure_cluster(folder, kind):
    """The result has its site files in `conf`."""
    hdfs = SecureHdfs(folder)
    with Processes(folder) as processes:
        hdfs.start_kdc(processes)
        realm = f"-Djava.security.krb5.conf={hdfs.env['KRB5_CONFIG']}"
        with cluster(folder, kind, hdfs.site(), realm) as hdfs.conf:
            yield hdfs
