"""A mail server, a proxy and TLS, on loopback."""

import email
import email.policy
import select
import socket
import ssl
from socketserver import StreamRequestHandler

import trustme

from tests.outside import Handler, Loopback, Receiver


class MailServer(Loopback):
    """Answers the end of each message with `verdict`. It keeps the recipients that got one."""

    def __init__(self, verdict="250 OK"):
        super().__init__(_Smtp)
        self.verdict, self.recipients, self.mails = verdict, [], []
        self.refusals = {}  # the answer to each address that it does not take
        self.url = f"mailto://127.0.0.1:{self.server_port}?from=mw@example.com&to=pr@example.com"


class _Smtp(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        envelope = []
        for line in self.rfile:
            verb, answer = line[:4].upper(), "250 OK"
            if verb == b"MAIL":
                envelope = []
            elif verb == b"RCPT":
                address = line[8:].decode().strip("<>\r\n")
                answer = self.server.refusals.get(address, answer)
                envelope += [address] * answer.startswith("250")
            elif verb == b"DATA":
                self.wfile.write(b"354 go on\r\n")
                # A client doubles the full stop that begins a line (RFC 5321, section 4.5.2).
                lines = iter(self.rfile.readline, b".\r\n")
                data = b"".join(line.removeprefix(b".") for line in lines)
                self.server.mails.append(email.message_from_bytes(data, policy=email.policy.SMTP))
                self.server.recipients += envelope
                answer = self.server.verdict
            elif verb == b"QUIT":
                answer = "221 bye"
            self.wfile.write(f"{answer}\r\n".encode())


class Proxy(Loopback):
    """Keeps each request's target and login. It tunnels, and answers plain posts itself."""

    def __init__(self):
        super().__init__(_Proxying)
        self.seen = []


class _Proxying(Handler):
    def do_POST(self):
        self.body()
        self.server.seen.append((self.path, self.headers["proxy-authorization"]))
        self.reply(200)

    def do_CONNECT(self):
        self.server.seen.append((self.path, self.headers["proxy-authorization"]))
        port = int(self.path.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port)) as far:
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while ready := select.select(list(other), [], [], 5)[0]:
                if not (data := ready[0].recv(65_536)):
                    return
                other[ready[0]].sendall(data)


def secure_receiver(monkeypatch):
    """Its authority is trusted for the rest of the test."""
    authority, receiver = trustme.CA(), Receiver()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    receiver.socket = context.wrap_socket(receiver.socket, server_side=True)
    receiver.url = receiver.url.replace("http", "https")
    authority.cert_pem.write_to_path("ca.pem")
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.setenv(name, "ca.pem")
    return receiver
