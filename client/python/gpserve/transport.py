"""Calls with a token, a deadline and retries."""

import math
import random
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from . import errors
from .channels import METHODS, Channel

RETRY_SECONDS = 60.0  # outlasts a restart
RETRY_SECONDS_AT_FIRST = 2.0  # for a server that has never answered, which is likelier a mistake
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 2.0


class Transport:
    """Retries are made here, because gRPC's own stop at 256 KiB and cannot see a reason."""

    def __init__(
        self,
        address: str,
        channel: Channel,
        token: str | None,
        timeout: float | None,
        retry_seconds: float | None,
    ) -> None:
        token = (token or "").strip()
        if not re.fullmatch("[!-~]*", token):  # gRPC's own complaint would print it.
            raise ValueError("a token is ASCII, without spaces")
        if timeout is not None and not timeout > 0:
            raise ValueError("timeout must be a positive number of seconds, or None")
        self.address = address
        self.channel = channel
        self._metadata = (("authorization", f"Bearer {token}"),) if token else None
        self._timeout = timeout or math.inf
        self._retry_seconds = retry_seconds
        self._has_answered = False

    def call(
        self,
        method: str,
        request: Any,
        gather: Callable[[Iterator[Any]], Any] = list,
        repeatable: bool = True,
    ) -> Any:
        """Makes a call until it succeeds or patience ends.

        A stream of requests is given as a function that starts it, and a stream of replies goes to
        `gather`. A call that is not `repeatable` is retried only if the server turned it away.
        """
        deadline, give_up, pause = time.monotonic() + self._timeout, math.inf, FIRST_PAUSE
        while True:
            try:
                sent = request() if callable(request) else request
                return self.attempt(method, sent, deadline - time.monotonic(), gather)
            except (errors.Overloaded, errors.Unavailable) as error:
                now = time.monotonic()
                give_up = min(give_up, deadline, now + self._patience())
                if now + pause > give_up or not (repeatable or type(error) is errors.Overloaded):
                    raise
            time.sleep(pause * _JITTER.uniform(0.5, 1))
            pause = min(2 * pause, LONGEST_PAUSE)

    def attempt(
        self,
        method: str,
        request: Any,
        seconds: float | None = None,
        gather: Callable[[Iterator[Any]], Any] = list,
    ) -> Any:
        """Makes a call once."""
        if METHODS[method].server_streaming:
            replies = self.stream(method, request, seconds)
            try:
                return gather(replies)
            finally:
                replies.close()
        try:
            with self.channel as stubs:
                reply = stubs[method](request, self._limit(seconds), self._metadata)
            self._has_answered = True
            return reply
        except grpc.RpcError as failure:
            error = self._translate(failure)
        raise error

    def stream(self, method: str, request: Any, seconds: float | None = None) -> Any:
        """Yields the replies. However the generator ends, as by Ctrl-C, the call ends with it."""
        with self.channel as stubs:
            call = stubs[method](request, self._limit(seconds), self._metadata)
            try:
                for reply in call:
                    self._has_answered = True
                    yield reply
                return
            except grpc.RpcError as failure:
                error = self._translate(failure)
            finally:
                call.cancel()
        raise error

    def _translate(self, failure: grpc.RpcError) -> errors.Error:
        error = errors.translate(failure, self.address)
        self._has_answered |= bool(error.reason)
        return error

    def _limit(self, seconds: float | None) -> float | None:
        seconds = self._timeout if seconds is None else seconds
        return None if seconds == math.inf else seconds

    def _patience(self) -> float:
        if self._retry_seconds is not None:
            return self._retry_seconds
        return RETRY_SECONDS if self._has_answered else RETRY_SECONDS_AT_FIRST


_JITTER = random.SystemRandom()  # The user's seeded generator is left alone.
