"""Stands before every RPC: refuses unknown fields, and turns failures into status codes."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from typing import Any

import grpc
from google.protobuf.message import Message

from devfarm.core import wire
from devfarm.core.errors import FarmError, OutageError
from devfarm.core.text import one_line
from devfarm.core.walls import refuse_unknown

Context = grpc.aio.ServicerContext[Any, Any]

# gRPC drops a status whose detail is much longer, code and all.
_DETAIL_CHARACTERS = 1000

log = logging.getLogger(__name__)


class Guard(grpc.aio.ServerInterceptor):
    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        handler = await continuation(handler_call_details)
        if handler is None or not handler_call_details.method.startswith("/devfarm."):
            return handler

        async def unary_unary(request: Message, context: Context) -> Any:
            async with _reported(context):
                refuse_unknown(request)
                return await handler.unary_unary(request, context)

        async def unary_stream(request: Message, context: Context) -> None:
            async with _reported(context):
                refuse_unknown(request)
                async with aclosing(handler.unary_stream(request, context)) as responses:
                    async for response in responses:
                        await context.write(response)

        async def stream_unary(requests: AsyncIterator[Message], context: Context) -> Any:
            async with _reported(context):
                return await handler.stream_unary(_each_checked(requests), context)

        if handler.request_streaming:
            return handler._replace(stream_unary=stream_unary)
        if handler.response_streaming:
            return handler._replace(unary_stream=unary_stream)
        return handler._replace(unary_unary=unary_unary)


async def _each_checked(requests: AsyncIterator[Message]) -> AsyncIterator[Message]:
    async for request in requests:
        refuse_unknown(request)
        yield request


@asynccontextmanager
async def _reported(context: Context) -> AsyncIterator[None]:
    try:
        yield
    except FarmError as error:
        # The trailer also tells a model's outage from the layer's own.
        trailers = (
            ((wire.RETRY_AFTER, str(error.retry_after)),) if isinstance(error, OutageError) else ()
        )
        await context.abort(wire.code_of(error), one_line(str(error), _DETAIL_CHARACTERS), trailers)
    except OSError as error:
        log.exception("the system refused a call")
        await context.abort(grpc.StatusCode.ABORTED, one_line(str(error), _DETAIL_CHARACTERS))
    except Exception as error:
        log.exception("fault in a call")
        await context.abort(grpc.StatusCode.INTERNAL, f"{type(error).__name__}; see the farm's log")
