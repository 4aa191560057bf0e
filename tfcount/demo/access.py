"""Who may ask the page's server for anything: a browser on this machine that has the token, on the page itself."""

import hashlib
import secrets
import urllib.parse

import flask
from werkzeug.exceptions import Forbidden

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guard(app: flask.Flask, token: str) -> None:
    app.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost"]

    def is_token(given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(errors="replace"), token.encode())

    @app.before_request
    def check() -> None:
        request = flask.request
        if not (is_token(request.args.get("token")) or is_token(request.cookies.get(_cookie_name()))):
            raise Forbidden("Open the address that `tfcount demo` printed, with its token. It is new at each start.")
        origin = urllib.parse.urlsplit(request.origin).netloc if request.origin else request.host
        is_foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
        if (origin != request.host or is_foreign) and request.path != "/":
            raise Forbidden("Only the page itself may ask for this.")

    @app.after_request
    def with_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        if is_token(flask.request.args.get("token")):
            response.set_cookie(_cookie_name(), token, httponly=True, samesite="Lax")
        return response


def _cookie_name() -> str:
    """A browser does not keep cookies apart by port, and two surveys may be open at once."""
    return "tfcount-" + hashlib.sha256(flask.request.headers.get("Host", "").encode()).hexdigest()[:8]
