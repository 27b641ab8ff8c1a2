"""Why a whole request is refused, and the status that says so. No message quotes the request."""

from enum import Enum

from google.rpc import code_pb2, error_details_pb2, status_pb2

RETRY_SECONDS = 1


class Refusal(Enum):
    """The HTTP status and the gRPC code."""

    MALFORMED = 400, code_pb2.INVALID_ARGUMENT
    UNAUTHENTICATED = 401, code_pb2.UNAUTHENTICATED
    NOT_FOUND = 404, code_pb2.UNIMPLEMENTED
    WRONG_METHOD = 405, code_pb2.UNIMPLEMENTED
    TOO_LARGE = 413, code_pb2.RESOURCE_EXHAUSTED
    UNSUPPORTED = 415, code_pb2.INVALID_ARGUMENT
    # 503, not 500: OTLP exporters drop the batch on a 500.
    UNAVAILABLE = 503, code_pb2.UNAVAILABLE


class Refused(Exception):
    def __init__(self, refusal: Refusal, message: str) -> None:
        super().__init__(message)
        self.refusal = refusal
        self.retryable = refusal is Refusal.UNAVAILABLE
        self.http_status: int = refusal.value[0]

    def status(self) -> status_pb2.Status:
        status = status_pb2.Status(code=self.refusal.value[1], message=str(self))
        if self.retryable:
            retry = error_details_pb2.RetryInfo()
            retry.retry_delay.seconds = RETRY_SECONDS
            status.details.add().Pack(retry)
        return status


def too_large(limit: int) -> Refused:
    return Refused(
        Refusal.TOO_LARGE,
        f"the request is over {limit} bytes. Send smaller batches, or raise limits.request_size.",
    )


def not_whole() -> Refused:
    return Refused(Refusal.UNAVAILABLE, "the body did not arrive whole, or too slowly. Retry.")
