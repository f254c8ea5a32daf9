"""An OpenID Connect provider on loopback, which checks the client, the redirect and PKCE as a real one does."""

import base64
import hashlib
import secrets
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.outside import Answer, Service

CLIENT_ID, CLIENT_SECRET = "outlast", "the-secret-of-the-client"


class Provider:
    """Whoever presses its one button is `person`."""

    def __init__(self):
        self.person = {"sub": "1001", "preferred_username": "grace", "email": "grace@example.com"}
        self.audience = CLIENT_ID
        self._key = rsa.generate_private_key(65_537, 2_048)
        self._grants = {}
        self._service = Service(self._answer)
        self.url = self._service.url
        self.env = {
            "OUTLAST_OIDC_ISSUER": self.url,
            "OUTLAST_OIDC_CLIENT_ID": CLIENT_ID,
            "OUTLAST_OIDC_CLIENT_SECRET": CLIENT_SECRET,
            "OUTLAST_OIDC_NAME": "Example ID",
        }

    def stop(self):
        self._service.stop()

    def _answer(self, asked):
        if asked.path == "/token":
            return Answer(body=self.exchange(dict(parse_qsl(asked.body.decode()))))
        if asked.method == "POST":
            return Answer(302, headers={"Location": self.consent(asked.path)})
        documents = {"/.well-known/openid-configuration": self.describe(), "/keys": self.keys()}
        if document := (documents | {"/userinfo": self.person}).get(urlsplit(asked.path).path):
            return Answer(body=document)
        return Answer(body=b"<form method=post><button>It is me</button></form>", headers={"Content-Type": "text/html"})

    def describe(self):
        endpoints = {f"{name}_endpoint": f"{self.url}/{name}" for name in ("authorization", "token", "userinfo")}
        return {"issuer": self.url, "jwks_uri": f"{self.url}/keys", **endpoints}

    def keys(self):
        return {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(self._key.public_key(), as_dict=True) | {"kid": "1"}]}

    def consent(self, url):
        """Where the browser is sent back to."""
        asked, code = dict(parse_qsl(urlsplit(url).query)), secrets.token_hex(8)
        assert "openid" in asked["scope"].split()
        self._grants[code] = asked
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def exchange(self, form):
        asked = self._grants.pop(form["code"])
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        assert (form["client_id"], form["client_secret"]) == (CLIENT_ID, CLIENT_SECRET)
        assert (form["redirect_uri"], proof) == (asked["redirect_uri"], asked["code_challenge"])
        now_s = int(time.time())
        claims = {"iss": self.url, "aud": self.audience, "iat": now_s, "exp": now_s + 300, **self.person}
        id_token = jwt.encode(claims, self._key, "RS256", {"kid": "1"})
        return {"access_token": "opaque", "token_type": "Bearer", "id_token": id_token}
