"""Refuses an order that cannot be carried out."""

from devfarm.core.errors import InputError
from devfarm.core.settings import checked_model_name
from devfarm.v1.run_pb2 import REVIEW_MODE_OFF, Order


def check_model(name: str) -> None:
    try:
        checked_model_name(name)
    except ValueError as error:
        raise InputError(str(error)) from error


def check_order(order: Order) -> None:
    if not order.review:
        raise InputError("the order has no review mode")
    if order.review != REVIEW_MODE_OFF:
        check_model(order.verification_model)
    if order.HasField("patch"):
        order.planning_model = order.execution_model = ""
        return
    if order.attempts < 1:
        raise InputError("the order must allow at least 1 attempt")
    check_model(order.execution_model)
    if order.HasField("given_plan"):
        order.planning_model = ""
    if order.planning_model:
        check_model(order.planning_model)
