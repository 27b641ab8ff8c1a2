"""A request that is not answered as asked."""

from http import HTTPStatus

from spangate_core.errors import SpangateError


class HttpError(SpangateError):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status
