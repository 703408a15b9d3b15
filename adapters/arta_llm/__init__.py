"""Shows the calls to models and tools, and the approvals, of SDKs and agent frameworks."""

from arta_llm._attach import attach

__all__ = ["attach"]
