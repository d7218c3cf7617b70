"""Durable jobs, their store, callbacks and trends."""

import logging

# Only `serve` and `worker` keep a log. A batch says what happened in its result.
logging.getLogger(__name__).addHandler(logging.NullHandler())
