import email
import email.policy
import ssl
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone

from hud.core.analysis.weeks import due_time
from hud.core.models import Repository, Work
from hud.mail.models import Message, Subscription, WeeklyReport
from hud.mail.services import reports, sending
from hud.mail.services.scheduling import schedule_mail
from hud.site.mail import mail_server, sender
from ingest.sources.delivery import DeferredError
from ingest.sources.smtp import MailServer, Security, send_mail
from tests.mail.history import add_list, beat, states
from tests.support.mail_servers import HANG_UP, mailbox_on, part
from tests.support.servers import free_port


def utc(*parts):
    return datetime(2026, *parts, tzinfo=UTC)


@pytest.mark.parametrize(
    ("week", "schedule", "expected"),
    [
        (date(2026, 2, 23), (0, 8, "America/Chicago"), utc(3, 2, 14)),
        (date(2026, 3, 2), (0, 8, "America/Chicago"), utc(3, 9, 13)),
        # Berlin's clocks skip 02:00 on 29 March, and repeat it on 25 October.
        (date(2026, 3, 16), (6, 2, "Europe/Berlin"), utc(3, 29, 1)),
        (date(2026, 10, 12), (6, 2, "Europe/Berlin"), utc(10, 25, 0)),
        (date(2026, 3, 2), (0, 8, "Asia/Kolkata"), utc(3, 9, 2, 30)),
        # 08:00 in Auckland is still Sunday in UTC.
        (date(2026, 3, 2), (0, 8, "Pacific/Auckland"), utc(3, 9, 0)),
    ],
)
def test_a_report_is_due_at_the_local_hour(week, schedule, expected):
    assert due_time(week, *schedule) == expected


@pytest.mark.parametrize(("day", "hour"), [((3, 29), 1), ((10, 25), 0)])
def test_one_email_goes_out_on_the_night_that_the_clocks_change(scene, clock, mailbox, day, hour):
    clock.move_to(utc(*day) - timedelta(hours=2))
    add_list(scene, schedule=(6, 2, "Europe/Berlin"))
    for _ in range(12):
        clock.shift(timedelta(minutes=30))
        beat()
    assert [message["Date"].datetime for message in mailbox.messages] == [utc(*day, hour)]


def test_subscribers_share_one_build_and_get_one_email_each_week(scene, clock, mailbox, monkeypatch):
    built = []
    write = reports.write_report
    monkeypatch.setattr(reports, "write_report", lambda *given: built.append(given[1:]) or write(*given))
    for name in ("ann", "bob"):
        add_list(scene, f"{name}@example.com", gpu="mi200")
    add_list(scene, "cy@example.com", (2, 9, "Asia/Tokyo"), gpu="mi200")
    beat()
    assert mailbox.recipients == []
    for hours in (7, 1, 48, 1):
        clock.shift(timedelta(hours=hours))
        schedule_mail()
        beat()
    assert sorted(mailbox.recipients) == ["ann@example.com", "bob@example.com", "cy@example.com"]
    assert [week for week, chosen in built if chosen.gpu] == [date(2026, 3, 9)]


def test_after_downtime_the_latest_week_goes_out_once_syncing_has_caught_up(scene, clock, mailbox):
    add_list(scene)
    beat()
    clock.shift(timedelta(days=16))
    beat(synced=False)
    assert mailbox.recipients == []
    clock.shift(10)
    beat()
    beat()
    assert [subject[-20:] for subject in mailbox.subjects] == [", 23 to 29 Mar 2026)"]


def test_syncing_that_never_catches_up_delays_the_report_an_hour_and_is_named(scene, clock, mailbox):
    Repository.objects.update(polled_at=utc(3, 12, 6))
    add_list(scene)
    for hours in (7, 1):
        clock.shift(timedelta(hours=hours))
        beat(synced=False)
    assert "Syncing stopped at Thu 12 Mar 06:00 UTC." in part(mailbox.messages[0], "plain")


def test_a_new_schedule_or_subscription_neither_repeats_nor_skips_a_week(scene, clock, mailbox):
    first = add_list(scene)
    add_list(scene, "late@example.com", (4, 8, "UTC"))
    clock.shift(timedelta(days=1))
    beat()
    assert add_list(scene, schedule=(4, 8, "UTC")).pk == first.pk
    add_list(scene, "late@example.com")
    beat()
    assert mailbox.recipients == ["team@example.com", "late@example.com"]
    Subscription.objects.filter(pk=first.pk).delete()
    add_list(scene, schedule=(3, 8, "UTC"))
    clock.shift(timedelta(days=4))
    beat()
    assert len(mailbox.recipients) == 2


@pytest.fixture
def due(scene, clock):
    add_list(scene)
    clock.shift(timedelta(hours=7))


def test_a_temporary_failure_is_tried_again(due, clock, settings):
    port = free_port()
    settings.HUD_MAIL_SERVER = MailServer("127.0.0.1", port)
    beat()
    assert "cannot be used (Connection refused)" in Message.objects.get().detail
    with mailbox_on(port) as mailbox:
        mailbox.answers = ["451 Greylisted"]
        for expected in ("waiting", "sent", "sent"):
            clock.shift(120)
            beat()
            assert states() == [expected]
    assert mailbox.recipients == ["team@example.com"]


def test_it_gives_up_in_the_end(due, mailbox):
    mailbox.refusals["team@example.com"] = "452 Mailbox full"
    beat()
    Message.objects.update(tries=sending.MAX_TRIES - 1)
    Work.objects.update(due_at=timezone.now())
    beat()
    assert (states(), Work.objects.count()) == (["failed"], 0)


def test_a_refused_recipient_is_recorded_and_holds_up_nobody(scene, clock, mailbox, admin_client):
    for name in ("ann", "gone", "zoe"):
        add_list(scene, f"{name}@example.com")
    mailbox.refusals["gone@example.com"] = "550 5.1.1 No such user"
    clock.shift(timedelta(hours=7))
    beat()
    assert (sorted(mailbox.recipients), Work.objects.count()) == (["ann@example.com", "zoe@example.com"], 0)
    for page in ("subscriptions", "sent"):
        assert "answered 550 5.1.1 No such user" in admin_client.get(f"/repos/example/torch/{page}").text
    mailbox.refusals.clear()
    admin_client.post(f"/repos/example/torch/sent/{Message.objects.get(state='refused').pk}/again")
    beat()
    assert mailbox.recipients[2:] == ["gone@example.com"]


@pytest.mark.parametrize(("accepted", "state"), [(True, "unconfirmed"), (False, "sent")])
def test_a_worker_that_dies_causes_no_second_email(due, mailbox, monkeypatch, accepted, state):
    def die(*arguments):
        if accepted:
            send_mail(*arguments)
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(sending, "send_mail", die)
        with pytest.raises(SystemExit):
            beat()
    beat()
    assert (states(), mailbox.recipients) == ([state], ["team@example.com"])


def test_two_workers_that_hold_one_message_send_it_once(due, clock, mailbox):
    mailbox.answers = ["451 Later"]
    beat()
    for copy in (Message.objects.get(), Message.objects.get()):
        sending.try_delivery(copy)
    assert (states(), mailbox.recipients) == (["sent"], ["team@example.com"])


def test_a_lost_answer_is_not_taken_for_a_failure(due, clock, mailbox):
    mailbox.answers = [HANG_UP]
    for _ in range(2):
        beat()
        clock.shift(600)
    assert (states(), mailbox.recipients) == (["unconfirmed"], ["team@example.com"])


def test_without_a_mail_server_it_is_saved_and_the_page_says_so(due, tmp_path, admin_client):
    beat()
    (file,) = (tmp_path / "mail").iterdir()
    assert email.message_from_bytes(file.read_bytes(), policy=email.policy.default)["To"] == "team@example.com"
    page = admin_client.get("/repos/example/torch/subscriptions").text
    assert "No mail server is set" in page
    assert str(file) in page


@pytest.mark.parametrize("closed_by", ["private", "login"])
def test_only_those_who_may_still_read_a_repository_get_its_report(scene, clock, mailbox, settings, closed_by):
    admin, left = (User.objects.create_superuser(name) for name in ("admin", "left"))
    for name, owner in {"admin": admin, "left": left, "reader": User.objects.create_user("r"), "visitor": None}.items():
        add_list(scene, f"{name}@example.com", owner=owner)
    Subscription.objects.exclude(owner__in=[admin, left]).update(is_list=False)
    User.objects.filter(pk=left.pk).update(is_active=False)
    Repository.objects.update(private=closed_by == "private")
    settings.HUD_REQUIRE_LOGIN = closed_by == "login"
    clock.shift(timedelta(hours=7))
    beat()
    readers = ["reader@example.com"] if closed_by == "login" else []
    assert sorted(mailbox.recipients) == ["admin@example.com", *readers]
    assert set(states()) == {"sent", "withheld"}


def test_the_archive_gains_each_week_without_a_subscriber(scene, clock):
    scene.trunk("..", start=200)
    scene.trunk("..", start=200, gpu="mi300", lane="other")
    for _ in range(3):
        beat()
    built = WeeklyReport.objects.exclude(built_at=None).order_by("gpu")
    assert [(item.week.day, item.gpu) for item in built] == [(9, ""), (9, "mi200"), (9, "mi300")]


@pytest.fixture
def certificate(tmp_path):
    """The server's context, and the file that a client must trust."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=localhost")
    times = (datetime.now(UTC) + timedelta(days=days) for days in (-1, 1))
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *times)
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False).sign(
        key, hashes.SHA256()
    )
    pem = serialization.Encoding.PEM
    path = tmp_path / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context, path


@pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")
@pytest.mark.parametrize("scheme", ["smtp+tls", "smtps"])
@pytest.mark.real_clock
def test_tls_and_a_password(certificate, monkeypatch, scheme):
    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"hud@example.com", b"p/ss w"), handled=False)

    def send(server):
        send_mail(server, "hud@example.com", "ann@example.com", b"Subject: hi\r\n\r\n", lambda: True)

    context, path = certificate
    tls = {"ssl_context": context, "auth_require_tls": False}
    tls = tls if scheme == "smtps" else {"tls_context": context, "require_starttls": True}
    with mailbox_on(authenticator=check, auth_required=True, **tls) as mailbox:
        monkeypatch.setenv("EMAIL_URL", f"{scheme}://hud@example.com:p%2Fss%20w@localhost:{mailbox.server.port}")
        with pytest.raises(DeferredError, match="certificate"):
            send(mail_server())
        monkeypatch.setenv("SSL_CERT_FILE", str(path))
        with pytest.raises(DeferredError, match="535"):
            send(replace(mail_server(), password="wrong"))
        send(mail_server())
    assert mailbox.recipients == ["ann@example.com"]


def test_a_server_without_tls_gets_nothing_when_tls_is_asked_for(mailbox):
    with pytest.raises(DeferredError, match="STARTTLS"):
        send_mail(replace(mailbox.server, security=Security.STARTTLS), "a@b.c", "d@e.f", b"", lambda: True)


@pytest.mark.parametrize(
    ("url", "port", "security"),
    [
        ("smtp://mail.test", 25, "none"),
        (" SMTP+TLS://mail.test/ ", 587, "starttls"),
        ("smtp://mail.test:2525/?tls=True", 2525, "starttls"),
        ("smtps://mail.test", 465, "tls"),
        ("smtps://mail.test:587", 587, "starttls"),
    ],
)
def test_the_usual_spellings_of_a_mail_server(monkeypatch, url, port, security):
    monkeypatch.setenv("EMAIL_URL", url)
    assert mail_server() == MailServer("mail.test", port, Security(security))


@pytest.mark.parametrize(
    "url", ["mail.test:25", "smtp://", "smtp:///x", "smtp://u:hunter/2@mail.test", "smtp://hunter@a", "smtp://a?hunter"]
)
def test_a_malformed_mail_server_is_named_but_not_quoted(monkeypatch, url):
    monkeypatch.setenv("EMAIL_URL", url)
    with pytest.raises(ImproperlyConfigured, match="EMAIL_URL") as refusal:
        mail_server()
    assert "hunter" not in str(refusal.value)


@pytest.mark.parametrize("value", ["nobody", "a@b.c\nBcc: d@e.f"])
def test_a_malformed_sender_is_named(monkeypatch, value):
    monkeypatch.setenv("HUD_EMAIL_FROM", value)
    with pytest.raises(ImproperlyConfigured, match="HUD_EMAIL_FROM"):
        sender(None)


def test_a_repository_that_is_not_on_github_has_reports_without_a_gap(scene, clock):
    scene.trunk("..", start=100)
    scene.trunk("..", start=200)
    Repository.objects.update(local=True)
    for _ in range(2):
        beat(synced=False)
    assert WeeklyReport.objects.get().content["gaps"] == ["Not compared: the previous week has jobs on only 1 day."]
