"""A real SMTP server and a stand-in for Slack, on this machine."""

import email
import email.policy
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from aiosmtpd.controller import Controller

from ingest.sources.smtp import MailServer
from tests.support.servers import free_port

HANG_UP = "hang up"


class Mailbox:
    """`refusals` gives the answer to a recipient, and `answers` those to the next messages."""

    def __init__(self):
        self.envelopes = []
        self.refusals = {}
        self.answers = []
        self.server = None

    @property
    def messages(self):
        return [email.message_from_bytes(item.content, policy=email.policy.default) for item in self.envelopes]

    @property
    def recipients(self):
        return [address for item in self.envelopes for address in item.rcpt_tos]

    @property
    def subjects(self):
        return [message["Subject"] for message in self.messages]

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        answer = self.answers.pop(0) if self.answers else "250 OK"
        if answer in ("250 OK", HANG_UP):
            self.envelopes.append(envelope)
        if answer == HANG_UP:
            server.transport.abort()
        return answer


@contextmanager
def mailbox_on(port=None, **options):
    box = Mailbox()
    box.server = MailServer("127.0.0.1", port or free_port())
    controller = Controller(box, "127.0.0.1", box.server.port, server_hostname="test", ready_timeout=60, **options)
    controller.start()
    try:
        yield box
    finally:
        controller.stop()


def part(message, kind):
    return message.get_body((kind,)).get_content()


def link_in(message, action):
    return re.search(rf"/accounts/mail/{action}/\S+", part(message, "plain"))[0]


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.paths.append(self.path)
        status = self.server.answers.pop(0) if self.server.answers else 200
        if status in (200, HANG_UP):
            self.server.bodies.append(body)
            self.server.texts.append(body.get("text"))
        if status != HANG_UP:
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def webhook_server():
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.texts = []
        server.bodies = []
        server.paths = []
        server.answers = []
        server.url = f"http://127.0.0.1:{server.server_port}/services/s3cret"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
