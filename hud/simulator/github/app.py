"""A local GitHub that can also create one App, install it, and sign people in through it."""

import base64
import functools
import hashlib
import re
import secrets
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import parse_qsl, urlencode

import jwt
import orjson
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from hud.simulator.github.budget import Budget
from hud.simulator.github.calls import ApiError, Call, Json, Route, json_reply
from hud.simulator.github.payloads import user_json
from hud.simulator.github.server import LocalGitHub
from hud.simulator.github.transport import Reply, Request
from hud.simulator.world import World

APP_ID = 4001
INSTALLATION_ID = 5001
SLUG = "simulated-hud"
CLIENT_ID = "simulated-client"
TOKEN_LIFETIME = timedelta(hours=1)
MAX_JWT_SECONDS = 600


class LocalGitHubWithApp(LocalGitHub):
    """A local GitHub with the routes of a GitHub App and of OAuth sign-in.

    Its web pages share the API's URL, and immediately confirm whatever GitHub would ask a person.
    """

    def __init__(self, world: World, **options: Any) -> None:
        super().__init__(world, **options)
        self.installed = False
        self.visitor = "sim-dev-01"
        """Who is signed in to the pages."""
        self.outsiders: set[str] = set()
        """Logins outside the App's organization, who cannot sign in with it if it is private."""
        self.manifest: Json = {}
        self.client_secret = secrets.token_hex(20)
        self.webhook_secret = secrets.token_hex(20)
        self.installation_budget = Budget(self.budget.limit)
        self.installation_tokens: dict[str, datetime] = {}
        """When each expires. Clear it to revoke them."""
        self._owner = ""
        self._manifest_code: str | None = None
        self._sign_ins: dict[str, tuple[str, str]] = {}
        self._app_routes: list[tuple[str, str, str, Callable[..., Reply]]] = [
            ("new_app", "POST", r"(?:/organizations/([^/]+))?/settings/apps/new", self._new_app),
            ("convert_manifest", "POST", r"/app-manifests/([^/]+)/conversions", self._convert_manifest),
            ("install", "GET", rf"/apps/{SLUG}/installations/new", self._install),
            ("installation", "GET", r"/repos/([^/]+/[^/]+)/installation", self._get_installation),
            ("installation_token", "POST", r"/app/installations/(\d+)/access_tokens", self._new_token),
            ("authorize", "GET", r"/login/oauth/authorize", self._authorize),
            ("user_token", "POST", r"/login/oauth/access_token", self._new_user_token),
        ]

    @property
    def private_key(self) -> str:
        """The App's private key, as PEM."""
        form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
        return _key().private_bytes(*form, serialization.NoEncryption()).decode()

    def _answer_api(self, request: Request) -> Reply:
        """Serve the App's routes, and pass the rest on, accepting installation tokens until they expire."""
        for name, method, pattern, answer in self._app_routes:
            match = re.fullmatch(pattern, request.path)
            if match and request.method == method:
                with self.lock:
                    try:
                        reply = answer(request, *match.groups())
                    except ApiError as error:
                        reply = error.reply
                    return self._record(request, self._call(request, request.path), Route(name, pattern, answer), reply)
        token = _bearer(request)
        if self.installed and self.installation_tokens.get(token, self.clock()) > self.clock():
            self.logins[token] = f"{SLUG}[bot]"
        elif token.startswith("ghs_"):
            self.logins.pop(token, None)
        return super()._answer_api(request)

    def _budget_of(self, call: Call) -> Budget:
        return self.installation_budget if call.login == f"{SLUG}[bot]" else super()._budget_of(call)

    def _new_app(self, request: Request, organization: str | None) -> Reply:
        """Accept an App's manifest, and redirect back with a code that works once."""
        self.manifest = orjson.loads(dict(parse_qsl(request.body.decode()))["manifest"])
        self._owner = organization or self.visitor
        self._manifest_code = secrets.token_hex(20)
        return _redirect(self.manifest["redirect_url"], code=self._manifest_code, state=request.query.get("state", ""))

    def _convert_manifest(self, request: Request, code: str) -> Reply:
        """Exchange the manifest's code for the App's credentials."""
        if code != self._manifest_code:
            raise ApiError
        self._manifest_code = None
        app = {
            "id": APP_ID,
            "slug": SLUG,
            "name": self.manifest["name"],
            "owner": user_json(self._owner),
            "html_url": f"{self.url}/apps/{SLUG}",
            "client_id": CLIENT_ID,
            "client_secret": self.client_secret,
            "webhook_secret": self.webhook_secret if "hook_attributes" in self.manifest else None,
            "pem": self.private_key,
        }
        return json_reply(app, 201)

    def _install(self, request: Request) -> Reply:
        self.installed = True
        return _redirect(self.manifest["setup_url"], installation_id=INSTALLATION_ID, setup_action="install")

    def _get_installation(self, request: Request, name: str) -> Reply:
        self._check_jwt(request)
        if not self.installed or name.lower() != self.world.name.lower():
            raise ApiError
        permissions = self.manifest.get("default_permissions", {})
        return json_reply({"id": INSTALLATION_ID, "app_id": APP_ID, "suspended_at": None, "permissions": permissions})

    def _new_token(self, request: Request, installation: str) -> Reply:
        """Issue an installation token."""
        self._check_jwt(request)
        if not self.installed or int(installation) != INSTALLATION_ID:
            raise ApiError
        token = f"ghs_{secrets.token_hex(40)}"
        self.installation_tokens[token] = self.clock() + TOKEN_LIFETIME
        return json_reply({"token": token, "expires_at": self.installation_tokens[token]}, 201)

    def _check_jwt(self, request: Request) -> None:
        try:
            # The times are compared with the world's clock below.
            options: Any = {"verify_exp": False, "verify_iat": False, "require": ["exp", "iat"]}
            claims = jwt.decode(_bearer(request), _key().public_key(), ["RS256"], options, issuer=str(APP_ID))
        except jwt.PyJWTError:
            raise ApiError(401, "The JWT is not the App's") from None
        now = self.clock().timestamp()
        if not claims["iat"] <= now < claims["exp"] <= now + MAX_JWT_SECONDS:
            raise ApiError(401, "The JWT is not valid at this time")

    def _authorize(self, request: Request) -> Reply:
        """Sign `visitor` in, and redirect back with an OAuth code."""
        query = request.query
        code = secrets.token_hex(10)
        if query.get("client_id") != CLIENT_ID or query.get("redirect_uri") not in self.manifest["callback_urls"]:
            raise ApiError
        if self.visitor in self.outsiders and not self.manifest.get("public"):
            raise ApiError
        self._sign_ins[code] = self.visitor, query.get("code_challenge", "")
        return _redirect(query["redirect_uri"], code=code, state=query.get("state", ""))

    def _new_user_token(self, request: Request) -> Reply:
        """Exchange an OAuth code for a user token, checking the client secret and the PKCE verifier."""
        form = dict(parse_qsl(request.body.decode()))
        login, challenge = self._sign_ins.pop(form.get("code", ""), ("", ""))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest()).rstrip(b"=")
        if not login or form.get("client_secret") != self.client_secret or challenge not in ("", proof.decode()):
            return json_reply({"error": "bad_verification_code"})
        token = f"ghu_{secrets.token_hex(18)}"
        self.logins[token] = login
        return json_reply({"access_token": token, "token_type": "bearer", "expires_in": 28_800})


@functools.cache
def _key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def _bearer(request: Request) -> str:
    return request.headers.get("authorization", "").rpartition(" ")[2]


def _redirect(url: str, **query: object) -> Reply:
    return Reply(302, headers={"Location": f"{url}?{urlencode(query)}"})
