from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import time_machine
from django.contrib.auth.models import User
from django.db import connection
from django.utils import timezone

from hud.core.models import Attempts
from hud.core.services.throttle import Throttle, ThrottledError, client_ip, delete_old_attempts

THREE = Throttle("tries", 3, timedelta(minutes=1))


def sign_in(client, password, ip="10.0.0.1", name="ann"):
    return client.post("/accounts/sign-in", {"username": name, "password": password}, REMOTE_ADDR=ip)


def test_a_limit_holds_for_one_caller_until_its_period_ends(db):
    with time_machine.travel(timezone.now(), tick=False) as clock:
        for _ in range(2):
            for _ in range(3):
                THREE.spend("ann")
            clock.shift(20)
            with pytest.raises(ThrottledError, match="Too many tries") as refusal:
                THREE.spend("ann")
            assert refusal.value.seconds == 40
            THREE.spend("bob")
            clock.shift(40)
        clock.shift(1)
        delete_old_attempts()
        assert Attempts.objects.count() == 1


@pytest.mark.django_db(transaction=True)
def test_attempts_at_the_same_moment_do_not_pass_the_limit():
    if connection.vendor == "sqlite":
        pytest.skip("SQLite in memory takes one writer")

    def allowed(_):
        try:
            THREE.spend("ann")
        except ThrottledError:
            return False
        finally:
            connection.close()
        return True

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(allowed, range(24))) == 3


def test_only_failed_sign_ins_count_and_the_right_password_does_not_lift_the_limit(db, client):
    User.objects.create_user("ann", password="right")
    assert {sign_in(client, "right").status_code for _ in range(12)} == {302}
    client.logout()
    assert {sign_in(client, "wrong").status_code for _ in range(10)} == {200}
    refused = sign_in(client, "right")
    assert (refused.status_code, "_auth_user_id" in client.session) == (429, False)
    assert 0 < int(refused["Retry-After"]) <= 600
    assert "Too many failed sign-ins from your address. Try again in" in refused.text
    assert sign_in(client, "right", "10.0.0.2").status_code == 302


def test_an_account_is_guarded_from_many_ips(db, client):
    for number in range(30):
        sign_in(client, "wrong", f"10.0.1.{number}", name=("ann", " Ann")[number % 2])
    assert "to this account" in sign_in(client, "wrong").text
    assert sign_in(client, "wrong", name="bob").status_code == 200


@pytest.mark.parametrize(
    ("proxies", "forwarded", "expected"),
    [
        (0, "10.9.9.9", "10.0.0.1"),
        (1, "", "10.0.0.1"),
        (1, "10.9.9.9, 10.0.0.7", "10.0.0.7"),
        (2, "10.9.9.9,10.0.0.7:4711, 10.0.0.8", "10.0.0.7"),
        (1, "[2001:db8::1]:4711", "2001:db8::/64"),
        (1, "::1", "::/64"),
        (1, "::ffff:10.0.0.7", "10.0.0.7"),
    ],
)
def test_only_trusted_proxies_name_the_client(rf, settings, proxies, forwarded, expected):
    settings.HUD_PROXIES = proxies
    assert client_ip(rf.get("/", REMOTE_ADDR="10.0.0.1", HTTP_X_FORWARDED_FOR=forwarded)) == expected
