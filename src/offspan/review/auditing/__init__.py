"""Finding where a model goes wrong before it is shipped: `offspan.audit`."""

from offspan.review.auditing.api import Audit, audit

__all__ = ["Audit", "audit"]
