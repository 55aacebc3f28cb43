"""A mock of the Messages API and of Factory's API. It needs only aiohttp, so a VM can run it."""
