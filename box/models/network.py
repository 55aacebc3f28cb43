"""The switch that opens GurtOS Personal to other devices."""

from pydantic import Field

from box.models.base import Model, Request


class Network(Model):
    supported: bool = Field(description="True only on GurtOS Personal")
    open: bool = Field(description="Whether the switch lets private networks reach port 7700")


class NetworkRequest(Request, title="NetworkChoice"):
    open: bool
