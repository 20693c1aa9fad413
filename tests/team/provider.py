"""An OpenID Connect provider on a loopback port.

with Provider() as provider:
    provider.token(sub="ann", aud="api")  # a signed token; a claim that is None is left out
    provider.claims = {"sub": "ann"}  # whom the next browser is signed in as, with no form
"""

import base64
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

CLIENT_ID = "forethought"
CLIENT_SECRET = "the-provider-gave-this-secret"


class Provider:
    def __init__(self):
        self.claims = {}
        # The path of each request.
        self.requests = []
        self.codes = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.issuer = f"http://127.0.0.1:{self._server.server_port}"
        self.rotate_key()

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def rotate_key(self):
        self.key, self.key_id = rsa.generate_private_key(65537, 2048), secrets.token_hex(4)

    def token(self, **claims):
        now = int(time.time())
        claims = {"iss": self.issuer, "aud": CLIENT_ID, "iat": now, "exp": now + 3600} | claims
        given = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(given, self.key, "RS256", {"kid": self.key_id})

    def discovery(self):
        return {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}/authorize",
            "token_endpoint": f"{self.issuer}/token",
            "jwks_uri": f"{self.issuer}/jwks",
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["RS256"],
        }

    def jwks(self):
        key = jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        return {"keys": [key | {"kid": self.key_id, "use": "sig", "alg": "RS256"}]}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, address = self.server.provider, urlsplit(self.path)
        provider.requests.append(address.path)
        query = dict(parse_qsl(address.query))
        if address.path == "/.well-known/openid-configuration":
            self._send(200, provider.discovery())
        elif address.path == "/jwks":
            self._send(200, provider.jwks())
        elif address.path == "/authorize" and query.get("client_id") == CLIENT_ID:
            code = secrets.token_hex(8)
            provider.codes[code] = {"nonce": query.get("nonce")} | provider.claims
            self._send(
                302, {}, Location=f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"
            )
        else:
            self._send(404, {})

    def do_POST(self):
        provider = self.server.provider
        provider.requests.append(self.path)
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if (
            self.headers["Authorization"]
            != f"Basic {base64.b64encode(f'{CLIENT_ID}:{CLIENT_SECRET}'.encode()).decode()}"
        ):
            self._send(401, {"error": "invalid_client"})
        elif claims := provider.codes.pop(form.get("code"), None):
            token = provider.token(**claims)
            self._send(200, {"id_token": token, "access_token": token, "token_type": "Bearer", "expires_in": 3600})
        else:
            self._send(400, {"error": "invalid_grant"})

    def log_message(self, *words):
        pass

    def _send(self, status, document, **headers):
        body = json.dumps(document).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
