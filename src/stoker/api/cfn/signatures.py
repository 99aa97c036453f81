"""Reading a request's AWS signature, and checking one that a key of Stoker's own has made."""

from __future__ import annotations

import datetime
import hashlib
import hmac
import re
import time
from collections.abc import Mapping

from stoker.api.calls import Call
from stoker.api.errors import HttpError
from stoker.plugin.remote import SignedRequest

_LIFETIME = 15 * 60
"""How long a request that has a time is good for, as in Keystone."""
_SECRET_HEADERS = ("cookie", "x-auth-token")


def read(call: Call, params: Mapping[str, str]) -> SignedRequest:
    """Version 2 has the key and the signature among the parameters, and version 4 may too."""
    header = dict(re.findall(r"(\w+)=([^,\s]+)", call.headers.get("authorization", "")))
    signature = params.get("Signature") or params.get("X-Amz-Signature") or header.get("Signature")
    scope = params.get("X-Amz-Credential") or header.get("Credential", "")
    if not (access := params.get("AWSAccessKeyId") or scope.partition("/")[0]):
        raise HttpError(403, "The request names no access key.", "MissingAuthenticationToken")
    if not signature:
        raise HttpError(400, "The request has no signature.", "IncompleteSignature")
    if params.get("SignatureVersion", "2") != "2":  # the older ones do not sign the path
        raise HttpError(400, "The signature must be of version 2 or 4.", "IncompleteSignature")
    host = call.headers.get("x-forwarded-host", "").partition(",")[0] or call.headers.get(
        "host", ""
    )
    headers = {k.title(): v for k, v in call.headers.items() if k not in _SECRET_HEADERS}
    return SignedRequest(
        access,
        signature,
        host.lower(),
        call.method,
        call.target,
        {k: v for k, v in params.items() if k not in ("Signature", "X-Amz-Signature")},
        headers | {"Host": host},
        hashlib.sha256(call.content).hexdigest(),
    )


def is_signed_with(request: SignedRequest, secret: str) -> bool:
    from keystoneclient.contrib.ec2.utils import Ec2Signer  # which few servers ever need

    moment = request.params.get("Timestamp") or request.params.get("X-Amz-Date")
    try:
        if moment := moment or request.headers.get("X-Amz-Date"):
            signed_at = datetime.datetime.fromisoformat(moment)
            signed_at = signed_at.replace(tzinfo=signed_at.tzinfo or datetime.UTC)
            if time.time() > signed_at.timestamp() + _LIFETIME:
                return False
        for host in (request.host, request.host.rpartition(":")[0]):  # some sign with no port
            fields = request._asdict() | {"host": host, "params": dict(request.params)}
            expected = Ec2Signer(secret).generate(fields)
            if hmac.compare_digest(expected.encode(), request.signature.encode()):
                return True
    except Exception:  # which is the class that the signer raises for a malformed request
        return False
    return False
