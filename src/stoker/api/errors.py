"""Errors as Heat's clients expect them. Stoker's own routes answer in the same shape."""

from __future__ import annotations

from http import HTTPStatus

from stoker.api.models import Error, ErrorDetail, diagnostics
from stoker.engine.runtime import errors
from stoker.hot.diagnostics import Invalid

_ENGINE_ERRORS: dict[type[Exception], tuple[int, str]] = {
    errors.NotFound: (404, "EntityNotFound"),
    errors.Exists: (409, "StackExists"),
    errors.Busy: (409, "ActionInProgress"),
    errors.Stale: (409, "ActionInProgress"),
    errors.Unsupported: (400, "NotSupported"),
    errors.Forbidden: (403, "Forbidden"),
    errors.OverLimit: (400, "RequestLimitExceeded"),
    errors.Unavailable: (503, "ServiceUnavailable"),
    errors.Refused: (400, "StackValidationFailed"),
}
_UNAVAILABLE = "The server cannot do this now"
_DIAGNOSTICS = {
    "attribute": "InvalidTemplateAttribute",
    "cycle": "CircularDependencyException",
    "immutable": "ImmutableParameterModified",
    "limit": "RequestLimitExceeded",
    "parameter": "UserParameterMissing",
    "reference": "InvalidTemplateReference",
    "unavailable": "ResourceTypeUnavailable",
    "unknown-parameter": "UnknownUserParameter",
    "unsupported": "ResourceTypeUnavailable",
    "version": "InvalidTemplateVersion",
}


class CannotServe(Exception):
    """The message says why, and what to do."""


class HttpError(Exception):
    def __init__(self, status: int, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.kind = kind or "HTTP" + HTTPStatus(status).phrase.replace(" ", "")


class BadRequest(HttpError):
    def __init__(self, message: str) -> None:
        super().__init__(400, message)


def error_body(error: HttpError | Invalid | errors.Refused) -> Error:
    if isinstance(error, HttpError):
        status, detail = error.status, ErrorDetail(error.kind, str(error))
    elif isinstance(error, Invalid):
        first = next(report for report in error.reports if report.severity == "error")
        kind = _DIAGNOSTICS.get(first.kind, "StackValidationFailed")
        status, detail = 400, ErrorDetail(kind, str(error), diagnostics=diagnostics(error.reports))
    else:
        status, kind = _ENGINE_ERRORS[type(error)]
        detail = ErrorDetail(kind, str(error))
    explanation = _UNAVAILABLE if status == 503 else HTTPStatus(status).description
    return Error(status, HTTPStatus(status).phrase, explanation, detail)
